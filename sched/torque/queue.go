package torque

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/torque/request"
)

func isRouting(queue pbsproto.Object) bool {
	return strings.HasPrefix(strings.ToLower(queue.Get("queue_type")), "r")
}

// inheritedDefault returns one of a queue's resources_default, or else the server's.
func inheritedDefault(queue, server pbsproto.Object, resource string) string {
	return cmp.Or(queue.Resource("resources_default", resource), server.Resource("resources_default", resource))
}

func readMaximums(queue, server pbsproto.Object) request.Maximums {
	of := func(resource string) string {
		return cmp.Or(queue.Resource("resources_max", resource), server.Resource("resources_max", resource))
	}
	memory, _ := request.ParseSize(of("mem")) // 0 if there is none
	return request.Maximums{Cores: number(of("procct")), Nodes: number(of("nodect")), Memory: memory}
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
		} else if boards := site.Boards[word]; len(boards) > 0 {
			named = append(named, boards...)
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
	admits := func(names ...string) bool {
		for _, name := range names {
			short, _, _ := strings.Cut(name, ".")
			for _, key := range []string{name, short, name + "."} {
				if allowed, listed := exact[key]; listed {
					return allowed
				}
			}
		}
		for _, entry := range patterns {
			pattern, denied := strings.CutPrefix(entry, "-")
			if slices.ContainsFunc(names, func(name string) bool { matches, _ := path.Match(pattern, name); return matches }) {
				return !denied
			}
		}
		return false
	}
	hostOf := map[string]string{}
	for host, boards := range site.Boards {
		for _, name := range boards {
			hostOf[name] = host
		}
	}
	var hosts []string
	for name := range maps.Keys(site.Hosts) {
		if admits(strings.ToLower(name), strings.ToLower(cmp.Or(hostOf[name], name))) {
			hosts = append(hosts, name)
		}
	}
	if len(hosts) == 0 {
		return []string{noHost}
	}
	slices.Sort(hosts)
	return hosts
}
