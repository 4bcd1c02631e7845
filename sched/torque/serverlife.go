package torque

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lanai/pbsproto"
)

// serverLife tells one run of pbs_server from the next. The protocol does not,
// but the server writes its process id into its lock file as it starts.
type serverLife struct {
	pid   string
	began time.Time // zero if unknown
	// A server with a standby touches its lock file all the time, so began is only the latest that it can be.
	hasStandby bool
}

func readServerLife(home string, server pbsproto.Object) serverLife {
	lock := server.Get("lock_file")
	if !filepath.IsAbs(lock) {
		if home == "" {
			return serverLife{}
		}
		lock = filepath.Join(home, "server_priv", cmp.Or(lock, "server.lock"))
	}
	pid, _ := os.ReadFile(lock)
	info, err := os.Stat(lock)
	if err != nil {
		return serverLife{}
	}
	life := serverLife{pid: strings.TrimSpace(string(pid)), began: info.ModTime()}
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", number(life.pid)))
	life.hasStandby = slices.Contains(strings.Split(string(command), "\x00"), "--ha")
	return life
}

// follows reports whether l is a later run than old.
func (l serverLife) follows(old serverLife) bool {
	return l.pid != old.pid || !l.hasStandby && !l.began.Equal(old.began)
}
