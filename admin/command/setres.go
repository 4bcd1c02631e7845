package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/conf"
	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

var setresSpec = &spec{
	name:     "setres",
	operands: "ALL|HOSTS...|TASKS==N",
	summary:  "Reserve nodes, cores or GPUs, for some people or for maintenance",
	details: `HOSTS is a list, a range such as n[001-016] or a regular expression. TASKS==N lets lanai
choose: N cores in whole nodes, or with -r or --gpus N tasks of that size. A reserved GPU
comes with one core unless PROCS says more. Lists of names are split by commas or colons.
A reservation that names nobody admits nobody. Running jobs are never disturbed.
A TIME is ` + timeForms + `.
A DURATION is [DD:]HH:MM:SS, HH:MM, a number of seconds, or like 90m and 2d.`,
	examples: []string{
		"setres -n maint -s 2027-06-20T08:00 -d 12h ALL",
		"setres -n course -g students -s 14:00_06/21 -d 3:00:00 --gpus 2 'gpu[01-04]'",
		"setres -u alice -d 1d -f a100 -r 'PROCS=8;GPUS=1' TASKS==6",
	},
	role: admin.Operator, minOperands: 1, maxOperands: many,
	complete: nodeNames,
	define: func(flags *pflag.FlagSet) action {
		var o reserveOptions
		flags.StringVarP(&o.name, "name", "n", "", "its `NAME`; by default the first that it admits, or SYSTEM")
		flags.StringVarP(&o.start, "start", "s", "", "begin at `TIME`; by default now")
		flags.StringVarP(&o.end, "end", "e", "", "end at `TIME`; by default never")
		flags.StringVarP(&o.duration, "duration", "d", "", "last for `DURATION`")
		flags.StringArrayVarP(&o.acl.Users, "user", "u", nil, "admit `USER`")
		flags.StringArrayVarP(&o.acl.Groups, "group", "g", nil, "admit `GROUP`")
		flags.StringArrayVarP(&o.acl.Accounts, "account", "a", nil, "admit `ACCOUNT`")
		flags.StringArrayVarP(&o.acl.Queues, "queue", "c", nil, "admit `QUEUE`")
		flags.StringArrayVarP(&o.classes, "class", "q", nil, "admit `QUEUE`: the same as -c, as in Maui")
		flags.StringArrayVarP(&o.acl.QOS, "qos", "Q", nil, "admit `QOS`")
		flags.StringVar(&o.maxWalltime, "max-walltime", "", "admit only jobs no longer than `DURATION`")
		flags.StringVarP(&o.flags, "flags", "x", "", "`BYNAME` admits only jobs that ask for the reservation")
		flags.StringArrayVarP(&o.features, "feature", "f", nil, "only nodes with `FEATURE` or that GPU model")
		flags.StringVarP(&o.partition, "partition", "p", "", "only nodes in `PARTITION`")
		flags.Uint32VarP(&o.count, "count", "t", 0, "only `N` of the nodes, free ones first")
		flags.StringVarP(&o.task, "resources", "r", "", "`SIZE` on each node, as 'PROCS=2;MEM=4096;GPUS=1'; by default all of it")
		flags.Uint32Var(&o.gpus, "gpus", 0, "`N` GPUs on each node")
		flags.BoolVar(&o.dryRun, "dry-run", false, "show what would be reserved, and reserve nothing")
		flags.StringP("charge", "A", "", "refused: lanai charges jobs, and no `ACCOUNT` for idle time")
		flags.StringP("job-feature", "j", "", "refused: admit by QOS in place of a job's `ATTRIBUTE`")
		return func(r *request, operands []string) (result, error) {
			switch {
			case flags.Changed("charge"):
				return nil, errors.New("-A has no equivalent: lanai charges jobs for what they use, and nobody for an idle reservation")
			case flags.Changed("job-feature"):
				return nil, errors.New("-j has no equivalent: admit those jobs by their QOS with -Q, or their queue with -c")
			}
			if err := noneBlank(flags); err != nil {
				return nil, err
			}
			if _, err := oneOf(flags, "end", "duration"); err != nil {
				return nil, err
			}
			return r.reserve(o, operands)
		}
	},
}

// noneBlank refuses an empty or zero value, such as an unset shell variable gives.
// If the flag were ignored, more would be reserved, or for longer, than was meant.
func noneBlank(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		switch {
		case slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }):
			err = usagef("--%s is empty", f.Name)
		case f.Value.Type() == "uint32" && values[0] == "0":
			err = usagef("--%s must be at least 1", f.Name)
		}
	})
	return err
}

type reserveOptions struct {
	name, start, end, duration, maxWalltime, flags, partition, task string
	acl                                                             sched.ACL
	classes, features                                               []string
	count, gpus                                                     uint32
	dryRun, exclusive                                               bool
}

type newReservation struct {
	heading
	Reservation *sched.Reservation `json:"reservation"`
	Created     bool               `json:"created"`
	Total       sched.Resources    `json:"total"`
	InTheWay    []report.ActiveJob `json:"jobs_in_the_way"`
	Notes       []string           `json:"notes,omitempty"`
}

func (r *request) reserve(o reserveOptions, operands []string) (result, error) {
	window, err := r.reservationWindow(o)
	if err != nil {
		return nil, err
	}
	res := &sched.Reservation{Name: o.name, Windows: []sched.Window{window}}
	if res.ACL, err = r.accessList(o); err != nil {
		return nil, err
	}
	if first := slices.Concat(aclLists(res.ACL)...); len(first) > 0 && first[0] != sched.Everyone {
		// The scheduler adds a number, as in alice.0, only to a name that has no dot.
		res.Name = cmp.Or(res.Name, strings.ReplaceAll(first[0], ".", "_"))
	}
	if res.Name = cmp.Or(res.Name, "SYSTEM"); !conf.ValidName(res.Name) {
		return nil, fmt.Errorf("%.80q cannot be the name of a reservation", res.Name)
	}
	if res.Each, err = parseTask(o.task, int64(o.gpus)); err != nil {
		return nil, err
	}
	notes, err := r.chooseNodes(res, o, operands)
	if err != nil {
		return nil, err
	}

	made := &newReservation{Reservation: res, Total: r.occurrences(res)[0].Total, InTheWay: mapped(r.view.Plan.InTheWay(res), r.rows.ActiveJob)}
	overlaps := r.overlaps(res)
	if o.exclusive && len(made.InTheWay) > 0 {
		overlaps = append(overlaps, "running jobs are in the way")
	}
	if o.exclusive && len(overlaps) > 0 {
		return nil, fmt.Errorf("it cannot be exclusive: %s", strings.Join(overlaps, "; "))
	}
	made.Notes = append(notes, overlaps...)
	if made.Created = !o.dryRun; made.Created {
		if made.Reservation, err = r.daemon.AddReservation(r.ctx, r.Caller.Name, *res); err != nil {
			return nil, err
		}
	}
	return made, nil
}

// reservationWindow makes a start in the past the present, as Maui does.
func (r *request) reservationWindow(o reserveOptions) (w sched.Window, err error) {
	if w.Start, err = parseTime(cmp.Or(o.start, "now"), r.clock()); err != nil {
		return w, err
	}
	length, err := units.ParseDuration(cmp.Or(strings.TrimPrefix(o.duration, "+"), "INFINITY"))
	if err != nil {
		return w, err
	}
	if w.End = min(length, sched.Endless).After(w.Start); o.end != "" {
		if w.End, err = parseTime(o.end, r.clock()); err != nil {
			return w, err
		}
	}
	dates := r.printer(nil)
	switch {
	case w.End <= w.Start:
		return w, fmt.Errorf("it would end (%s) no later than it begins (%s)", dates.stamp(w.End), dates.stamp(w.Start))
	case w.End <= r.now:
		return w, errors.Join(fmt.Errorf("it would have ended already, at %s", dates.stamp(w.End)),
			hint("A time with no date is today's. Add a date, as in "+r.clock().AddDate(0, 0, 1).Format("2006-01-02")+"T08:00."))
	case w.Start > (sched.Endless / 2).After(r.now):
		return w, fmt.Errorf("it would begin more than five years from now, at %s", dates.stamp(w.Start))
	}
	w.Start = max(w.Start, r.now)
	return w, nil
}

// splitNames splits lists such as alice:bob, and drops Maui's mark for "admit".
func splitNames(lists []string) []string {
	var names []string
	for _, name := range strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ':' }) {
		names = append(names, strings.TrimSuffix(strings.TrimSpace(name), "+"))
	}
	return distinctInOrder(names)
}

func (r *request) accessList(o reserveOptions) (acl sched.ACL, err error) {
	acl = sched.ACL{
		Users: splitNames(o.acl.Users), Groups: splitNames(o.acl.Groups), Accounts: splitNames(o.acl.Accounts),
		Queues: splitNames(slices.Concat(o.acl.Queues, o.classes)), QOS: splitNames(o.acl.QOS),
	}
	known := map[sched.Kind][]string{sched.QueueKind: credentialNames(sched.QueueKind)(r.view, nil), sched.QOS: r.qosNames()}
	for i, names := range aclLists(acl) {
		for _, name := range names {
			switch candidates, checked := known[sched.Kinds[i]]; {
			case name == sched.Everyone:
			case !conf.ValidName(name) || strings.HasPrefix(name, "!") || strings.ContainsAny(name[len(name)-1:], "-=!"):
				return acl, fmt.Errorf("%.80q is not a plain name; a reservation lists only those that it admits", name)
			case checked && !slices.Contains(candidates, name):
				return acl, notFound(string(sched.Kinds[i]), name, candidates)
			}
		}
	}
	for _, flag := range splitNames([]string{o.flags}) {
		if acl.ByName = strings.EqualFold(flag, "BYNAME"); !acl.ByName {
			return acl, fmt.Errorf("the flag %.80q has no equivalent; BYNAME is the only one", flag)
		}
	}
	acl.MaxWalltime, err = units.ParseDuration(cmp.Or(o.maxWalltime, "0"))
	return acl, err
}

// overlaps names the other reservations that share a node and a moment with res.
func (r *request) overlaps(res *sched.Reservation) (notes []string) {
	ours := map[string]bool{}
	for _, name := range res.Nodes {
		ours[name] = true
	}
	for _, other := range r.view.Plan.Reservations {
		shared := slices.DeleteFunc(slices.Clone(other.Nodes), func(name string) bool { return !ours[name] })
		if len(shared) > 0 && slices.ContainsFunc(other.Windows, res.Windows[0].Overlaps) {
			notes = append(notes, fmt.Sprintf("it overlaps reservation %s on %s", other.Name, units.HostRanges(shared)))
		}
	}
	return notes
}

func (n *newReservation) text(p *printer) {
	res, w := n.Reservation, n.Reservation.Windows[0]
	verb := "would be created"
	if n.Created {
		verb = "created"
		p.line("reservation created")
		p.blank()
	}
	p.line("reservation '%s' %s on %s (%s)", res.Name, verb, units.Count(len(res.Nodes), "node"), units.Count(n.Total.Cores, "task"))
	p.line("Nodes:  %s", units.HostRanges(res.Nodes))
	p.line("Holds:  %s; in all %s", eachNode(res.Each), sched.Resources{Cores: n.Total.Cores, GPUs: n.Total.GPUs})
	p.line("From:   %s (in %s)", p.stamp(w.Start), report.Until(n.Time, w.Start))
	if length := report.Until(w.Start, w.End); length < sched.Endless/2 {
		p.line("Until:  %s (%s later)", p.stamp(w.End), length)
	} else {
		p.line("Until:  it is released")
	}
	p.line("Admits: %s", admitted(res.ACL))
	for _, note := range n.Notes {
		p.tinted(yellow, "NOTE: %s", note)
	}
	if len(n.InTheWay) == 0 {
		return
	}
	p.blank()
	p.tinted(yellow, "In the way, and left running: %s", units.Count(len(n.InTheWay), "job"))
	p.table([]string{"JOB", "USER", "HOST", "PROC>", "GPUS>", " WALLTIME ENDS"}, mapped(n.InTheWay, func(j report.ActiveJob) []string {
		end := "never"
		if j.Walltime > 0 {
			end = p.stamp(j.Remaining.After(n.Time))
		}
		return indentLast([]string{j.ID, word(j.User), j.Host, whole(j.Cores), whole(j.GPUs), end})
	}))
}
