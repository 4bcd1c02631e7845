package maui

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/units"
)

var (
	// A record's XML may hold raw newlines, quotes and angle brackets, so
	// records are found by how they start, and attributes one at a time.
	recordStart    = regexp.MustCompile(`(?m)^([A-Za-z]+) +(\S+) +\d{9,} +`)
	attributeInXML = regexp.MustCompile(` (\w+)="([^"]*)"`)
)

// creator marks the reservations that came from Maui.
const creator = "maui"

// record is the attributes of one element of maui.ck.
type record map[string]string

func (r record) number(name string) int64 {
	n, _ := strconv.ParseInt(r[name], 10, 48) // Maui leaves out what is zero
	return n
}

func (s *State) readCheckpoint(text string, now sched.Time) {
	starts := recordStart.FindAllStringSubmatchIndex(text, -1)
	each := func(kind string, visit func(name string, r record)) {
		for i, at := range starts {
			if text[at[2]:at[3]] != kind {
				continue
			}
			end := len(text)
			if i+1 < len(starts) {
				end = starts[i+1][0]
			}
			r := record{}
			for _, match := range attributeInXML.FindAllStringSubmatch(text[at[1]:end], -1) {
				r[match[1]] = match[2]
			}
			visit(text[at[4]:at[5]], r)
		}
	}
	if s.Nodes == nil {
		each("NODE", func(name string, _ record) {
			if name != "GLOBAL" && nodeName.MatchString(name) {
				s.Nodes = append(s.Nodes, name)
			}
		})
	}
	s.listed = map[string]bool{}
	each("RESERVATION", func(name string, r record) {
		s.listed[name] = true
		if err := s.addReservation(name, r, now); err != nil {
			s.warn("reservation %s is left out: %v", name, err)
		}
	})
	each("JOB", s.adviseOnJob)
}

func (s *State) addReservation(name string, r record, now sched.Time) error {
	window := sched.Window{Start: sched.Time(r.number("starttime")), End: sched.Time(r.number("endtime"))}
	switch {
	case window.End <= window.Start || !conf.ValidName(name):
		return errors.New("its record is damaged")
	case window.End <= now:
		return errors.New("it has ended")
	case s.Nodes == nil:
		return errors.New("the cluster's nodes are not known; give --nodes")
	}
	each, err := parseResources(r["Resources"])
	if err != nil {
		return err
	}
	count := int(r.number("NodeCount"))
	hosts, err := matchHosts(r["HostExp"], s.Nodes)
	if byCount := r["HostExp"] == "" || strings.HasPrefix(r["HostExp"], "TASKS"); byCount && count > 0 {
		hosts, err = s.Nodes, nil
	}
	if err != nil {
		return err
	}
	if count > 0 && count < len(hosts) {
		hosts = hosts[len(hosts)-count:]
		s.warn("reservation %s: Maui does not record which %d nodes it had; it gets %s", name, count, units.FormatHosts(hosts))
	}
	if !each.IsZero() {
		s.warn("reservation %s: Maui does not record how many tasks it had; it gets one (%s) on each node", name, each)
	}
	acl := parseAccessList(r["ACL"], func(format string, args ...any) {
		s.warn("reservation %s: %s", name, fmt.Sprintf(format, args...))
	})
	s.Reservations = append(s.Reservations, &sched.Reservation{
		Name: name, Windows: []sched.Window{window}, Nodes: hosts, Each: each, ACL: acl, Creator: creator,
	})
	return nil
}

// parseAccessList reads RES=%=course=;USER=%=alice+:%=bob+;
func parseAccessList(text string, warn func(string, ...any)) (acl sched.ACL) {
	lists := map[string]*[]string{
		"USER": &acl.Users, "GROUP": &acl.Groups, "ACCT": &acl.Accounts, "ACCOUNT": &acl.Accounts,
		"CLASS": &acl.Queues, "QOS": &acl.QOS,
	}
	for part := range strings.SplitSeq(text, ";") {
		kind, entries, _ := strings.Cut(part, "=")
		if list := lists[kind]; list != nil {
			*list = append(*list, admitted(splitList(strings.ReplaceAll(entries, "%=", "")), warn)...)
		} else if kind != "RES" && kind != "" {
			warn("lanai has no access by %.40s, which is left out", kind)
		}
	}
	return acl
}

// adviseOnJob gives the commands that repeat what an administrator did to a job.
// The import does not run them itself, since the checkpoint also lists jobs that are long gone.
func (s *State) adviseOnJob(id string, r record) {
	const (
		lastingHolds = 2 | 4 | 8 // user, system and batch, but not defer
		rankBase     = 1_000_000_000
		boostBase    = 2_000_000_000
	)
	if r.number("Hold")&lastingHolds != 0 {
		s.warn("job %s is held in Maui only, and lanai would start it; to keep it held: qhold %s", id, id)
	}
	switch priority := r.number("SysPrio"); {
	case priority > boostBase-rankBase/2:
		s.warn("job %s has a boost; to keep it: setspri -r %d %s", id, priority-boostBase, id)
	case priority > 0:
		s.warn("job %s has a system priority; to keep it: setspri %d %s", id, priority%rankBase, id)
	}
}
