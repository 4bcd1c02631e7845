package check

import (
	"fmt"

	"lanai/admin"
	"lanai/admin/server"
	"lanai/conf"
)

// checkClientHosts says whether users on other hosts can run commands. That none can
// is no warning, since a site whose users all work on the head node needs none.
func (r *Report) checkClientHosts(a conf.Admin) {
	admitted, faults := server.CheckKeys(admin.Access{ClientKeys: a.ClientKeys})
	for _, fault := range faults {
		r.add(Warning, "clients", fault.Error())
	}
	switch {
	case admitted == 0:
		r.add(OK, "clients", "no host is admitted, so users have no showq or checkjob on login and compute nodes. "+
			`Run "lanai init --client HEAD" on each, or in its image, and then here the "lanai admit" line that it prints`)
	case a.Listen == "":
		r.add(Warning, "clients", `hosts are admitted, but cannot come in while admin.listen is "off"`)
	default:
		r.add(OK, "clients", fmt.Sprintf("admitted hosts and images: %d", admitted))
	}
}
