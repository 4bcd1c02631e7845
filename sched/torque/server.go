package torque

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// ErrNotManager means that the server does not count the client among its managers.
// It would then hide, without a word, which nodes each queue may use.
var ErrNotManager = errors.New("lanai needs a manager's rights in Torque")

func notManager(info pbsproto.Info) error {
	return fmt.Errorf("%w: run it as root on the server's host, or run: qmgr -c 'set server managers += %s@HOST', with this host's name",
		ErrNotManager, info.User)
}

// trusted reports whether the way of connecting is itself a manager's.
func trusted(info pbsproto.Info) bool {
	return info.Auth == pbsproto.AuthPrivilegedPort || info.Auth == pbsproto.AuthNone
}

// mayBeManager is the check that works with no job to look at. It leaves the host to the server.
func mayBeManager(info pbsproto.Info, server pbsproto.Object) bool {
	return trusted(info) || info.User == "root" || slices.ContainsFunc(splitList(server.Get("managers")), func(entry string) bool {
		user, _, _ := strings.Cut(strings.TrimPrefix(entry, "+"), "@")
		return user == info.User
	})
}

// quirks are the faults of a version of Torque that must be worked around.
type quirks struct {
	// After a restart, or once a job was suspended, its GPUs count as free although
	// it goes on using them. A MOM's next report of them mends that; for GPUs that
	// only the nodes file knows of, nothing does.
	forgetsGPUs bool
	// A job in shared mode gets the lowest reported GPUs, even those in use.
	stacksSharedJobs bool
	// Built without NVIDIA support, it takes a GPU mode for a node property.
	mayNotKnowModes bool
	showsSlotLimits bool
	// A start takes one of its array's slots for good, unless that run ends the job. See arrayslots.go.
	keepsSlots bool
	// It takes no count of cores on a node written NAME:ts, and refuses to be given one.
	sharesTime bool
	// It often fails to reach a healthy MOM, because it collides with its own source port.
	collides bool
	// It waits only six seconds for a MOM, which one slow prologue nearly uses up.
	impatient bool
}

func quirksOf(v pbsproto.Version) quirks {
	return quirks{
		forgetsGPUs:      v.Major < 6,
		stacksSharedJobs: v.Major < 6,
		mayNotKnowModes:  v.Major < 4,
		showsSlotLimits:  v.Major >= 6,
		keepsSlots:       v.Major < 6,
		sharesTime:       v.Major < 4,
		impatient:        v.Major < 4,
		collides:         v.Major < 4,
	}
}

// holdsBeyondSlotLimits reports whether the server itself holds the elements that an array's slot limit has no room for.
func holdsBeyondSlotLimits(server pbsproto.Object) bool {
	return !strings.EqualFold(server.Get("moab_array_compatible"), "false")
}

func readServer(o pbsproto.Object) Server {
	return Server{
		GenericServer: rm.Server{
			Name: o.Name, Version: o.Get("pbs_version"), DefaultQueue: o.Get("default_queue"),
			QueryOtherJobs: truth(o.Get("query_other_jobs")), Caps: readCaps(o),
		},
		Scheduling: truth(o.Get("scheduling")), ExclusiveOnUse: truth(o.Get("job_exclusive_on_use")),
	}
}

func readCaps(o pbsproto.Object) sched.Caps {
	return sched.Caps{
		MaxRunning: bound(o.Get("max_running")), MaxUserRunning: bound(o.Get("max_user_run")), MaxGroupRunning: bound(o.Get("max_group_run")),
	}
}

func bound(text string) sched.Bound {
	if text == "" || number(text) < 0 {
		return sched.Bound{}
	}
	return sched.Limit(number(text))
}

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

func isRouting(queue pbsproto.Object) bool {
	return strings.HasPrefix(strings.ToLower(queue.Get("queue_type")), "r")
}

// inheritedDefault returns one of a queue's resources_default, or else the server's.
func inheritedDefault(queue, server pbsproto.Object, resource string) string {
	return cmp.Or(queue.Resource("resources_default", resource), server.Resource("resources_default", resource))
}

func readQueue(o, server pbsproto.Object, site *request.Site) *sched.Queue {
	q := &sched.Queue{
		Name: o.Name, Stopped: !truth(o.Get("started")), Priority: number(o.Get("Priority")),
		Caps: readCaps(o),
	}
	// With acl_host_enable, the list says who may submit, not where jobs run.
	if list := splitList(o.Get("acl_hosts")); len(list) > 0 && !truth(o.Get("acl_host_enable")) {
		q.Hosts = matchHosts(list, site)
	}
	var named []string
	for word := range strings.FieldsFuncSeq(inheritedDefault(o, server, "neednodes"), func(c rune) bool { return strings.ContainsRune(":+,#", c) }) {
		if _, isHost := site.Hosts[word]; isHost {
			named = append(named, word)
		} else if number(word) == 0 && !strings.Contains(word, "=") && !slices.Contains(q.Properties, word) {
			q.Properties = append(q.Properties, word)
		}
	}
	if len(named) > 0 && len(q.Hosts) > 0 {
		named = slices.DeleteFunc(named, func(name string) bool { return !slices.Contains(q.Hosts, name) })
		q.Hosts = []string{noHost}
	}
	if len(named) > 0 {
		q.Hosts = named
	}
	return q
}

// noHost stands in a list of hosts that matches none, since an empty list allows all.
const noHost = "(none)"

// matchHosts returns the nodes that an access list admits. Its entries may have
// a domain that the nodes file lacks or the reverse, a wildcard, or a minus.
func matchHosts(list []string, site *request.Site) []string {
	exact := map[string]bool{}
	var patterns []string
	for _, entry := range list {
		name, denied := strings.CutPrefix(strings.ToLower(strings.TrimPrefix(entry, "+")), "-")
		if strings.Contains(name, "*") {
			patterns = append(patterns, strings.ToLower(strings.TrimPrefix(entry, "+")))
			continue
		}
		exact[name] = !denied
		if short, _, hasDomain := strings.Cut(name, "."); hasDomain {
			exact[short+"."] = !denied
		}
	}
	admits := func(name string) bool {
		short, _, _ := strings.Cut(name, ".")
		for _, key := range []string{name, short, name + "."} {
			if allowed, listed := exact[key]; listed {
				return allowed
			}
		}
		for _, entry := range patterns {
			pattern, denied := strings.CutPrefix(entry, "-")
			if matches, _ := path.Match(pattern, name); matches {
				return !denied
			}
		}
		return false
	}
	var hosts []string
	for name := range maps.Keys(site.Hosts) {
		if admits(strings.ToLower(name)) {
			hosts = append(hosts, name)
		}
	}
	if len(hosts) == 0 {
		return []string{noHost}
	}
	slices.Sort(hosts)
	return hosts
}
