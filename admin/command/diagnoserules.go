package command

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/units"
)

func credentialTopic(name, letter string, kind sched.Kind) topic {
	return topic{
		name: name, letter: letter, summary: "the priority, share and limits of each " + strings.Replace(string(kind), "qos", "QOS", 1),
		complete: credentialNames(kind),
		run:      func(r *request, o diagnoseOptions) (result, error) { return diagnoseRules(r, o, kind) },
	}
}

type ruleTable struct {
	heading
	Kind  sched.Kind `json:"kind"`
	Rules []ruleRow  `json:"rules"`

	verbose bool
}

type ruleRow struct {
	Name       string          `json:"name"`
	Priority   int64           `json:"priority"`
	Flags      []string        `json:"flags,omitempty"`
	DefaultQOS string          `json:"default_qos,omitempty"`
	QOS        []string        `json:"qos,omitempty"`
	Partitions []string        `json:"partitions,omitempty"`
	Target     float64         `json:"target_percent"`
	Limits     []limit         `json:"limits,omitempty"`
	Nodes      []string        `json:"nodes,omitzero"` // of a queue
	Running    int64           `json:"running_jobs"`
	Held       sched.Resources `json:"held"`
}

// A limit has Maui's name, and its units: MB and seconds.
type limit struct {
	Name string `json:"name"`
	sched.Bound
}

func (l limit) String() string {
	if l.Soft == l.Hard {
		return l.Name + "=" + whole(l.Hard)
	}
	return l.Name + "=" + whole(l.Soft) + "," + whole(l.Hard)
}

// limitsOf puts MAXJOB first, where parsers look for it.
func limitsOf(l sched.Limits, suffix string) []limit {
	memory := l.Memory
	if memory.Hard < sched.Unlimited {
		memory.Soft, memory.Hard = megabytes(sched.Bytes(memory.Soft)), megabytes(sched.Bytes(memory.Hard))
	}
	return slices.DeleteFunc([]limit{
		{"MAXJOB" + suffix, l.Jobs}, {"MAXPROC" + suffix, l.Cores}, {"MAXGPU" + suffix, l.GPUs}, {"MAXMEM" + suffix, memory},
		{"MAXNODE" + suffix, l.Nodes}, {"MAXPS" + suffix, l.CoreSeconds}, {"MAXGPUSECONDS" + suffix, l.GPUSeconds},
		{"MAXIJOB" + suffix, l.WaitingJobs}, {"MAXWCLIMIT" + suffix, l.Walltime},
	}, func(l limit) bool { return !l.Set || l.Soft >= sched.Unlimited })
}

// tighter returns whichever bound allows less.
func tighter(a, b sched.Bound) sched.Bound {
	if !a.Set || !b.Set {
		return cmp.Or(a, b)
	}
	return sched.Bound{Set: true, Soft: min(a.Soft, b.Soft), Hard: min(a.Hard, b.Hard)}
}

func diagnoseRules(r *request, o diagnoseOptions, kind sched.Kind) (result, error) {
	targets := map[string]float64{}
	names := credentialNames(kind)(r.view, nil)
	shares, _ := r.rows.Shares()
	for _, s := range shares {
		if s.Kind == kind {
			names = append(names, s.Name)
		}
		// A user who shares within a group or an account has her target there.
		if s.Kind == kind || kind == sched.User && s.Within != "" {
			targets[s.Name] = cmp.Or(targets[s.Name], s.Target.Percent)
		}
	}
	holdings, visible := map[string]planner.Holding{}, r.view.Credentials()
	for _, h := range r.view.Plan.Holdings() {
		if h.Credential.Kind == kind && visible(h.Credential) {
			holdings[h.Credential.Name] = h
		}
	}
	const fallback = "DEFAULT"
	names = slices.DeleteFunc(distinct(names), func(name string) bool { return !visible(sched.Credential{Kind: kind, Name: name}) })
	names = append(names, fallback)

	var errs []error
	for _, name := range o.names {
		if !slices.Contains(names, name) {
			errs = append(errs, notFound(string(kind), name, names))
		}
	}
	t := &ruleTable{Kind: kind, verbose: o.verbose}
	for _, name := range distinctInOrder(names) {
		if !o.named(name) {
			continue
		}
		c := sched.Credential{Kind: kind, Name: name}
		if name == fallback {
			c.Name = sched.Everyone
		}
		row := r.ruleRow(c)
		row.Name, row.Target, row.Running, row.Held = name, targets[name], holdings[name].Jobs, holdings[name].Held
		t.Rules = append(t.Rules, row)
	}
	if len(t.Rules) == 0 {
		return nil, errors.Join(errs...)
	}
	return t, errors.Join(errs...)
}

func (r *request) ruleRow(c sched.Credential) ruleRow {
	rule := r.view.Policy.RuleFor(c)
	row := ruleRow{DefaultQOS: rule.DefaultQOS, QOS: rule.QOS, Partitions: rule.Partitions}
	flag := func(name string, set bool) {
		if set {
			row.Flags = append(row.Flags, name)
		}
	}
	flag("PREEMPTOR", isTrue(rule.Preemptor))
	flag("PREEMPTEE", isTrue(rule.Preemptible))
	flag("DEDICATED", rule.Access == sched.Exclusive)
	flag("SINGLEUSER", rule.Access == sched.SameUser)
	if i := slices.IndexFunc(r.view.Snapshot.Queues, func(q *sched.Queue) bool { return q.Name == c.Name }); i >= 0 && c.Kind == sched.QueueKind {
		q := r.view.Snapshot.Queues[i]
		flag("STOPPED", q.Stopped)
		row.Priority, row.Nodes = q.Priority, []string{}
		rule.Limits.Jobs, rule.PerUser.Jobs = tighter(rule.Limits.Jobs, q.MaxRunning), tighter(rule.PerUser.Jobs, q.MaxUserRunning)
		for _, n := range r.view.Snapshot.Nodes {
			if serves(n, q) {
				row.Nodes = append(row.Nodes, n.Name)
			}
		}
	}
	if rule.Priority != nil {
		row.Priority = *rule.Priority
	}
	row.Limits = slices.Concat(limitsOf(rule.Limits, ""), limitsOf(rule.PerUser, "PERUSER"), limitsOf(rule.UserLimits, "PERUSER"))
	return row
}

func (t *ruleTable) text(p *printer) {
	switch t.Kind {
	case sched.QueueKind:
		p.line("Class/Queue Status")
	case sched.QOS:
		p.line("QOS Status")
	default:
		p.line("Displaying %s information...", t.Kind)
	}
	columns := units.Columns{-12, 8, 12, 12, 14, 20, 6, 0}
	list := func(names []string) string { return word(strings.Join(names, ":")) }
	p.tintedRow(bold, columns, "Name", "Priority", "Flags", "QDef", "QOSList*", "PartitionList", "Target", " Limits")
	p.blank()
	for _, rule := range t.Rules {
		limits := cmp.Or(strings.Join(mapped(rule.Limits, limit.String), " "), none)
		p.row(columns, word(rule.Name), whole(rule.Priority), list(rule.Flags), word(rule.DefaultQOS), list(rule.QOS), list(rule.Partitions), decimal(rule.Target, 2), " "+limits)
		if rule.Nodes != nil {
			p.line("  Nodes: %s", cmp.Or(units.HostRanges(rule.Nodes), "none, so its jobs cannot run"))
		}
		if t.verbose && rule.Running > 0 {
			p.line("  Running: %s with %s", units.Count(rule.Running, "job"), rule.Held)
		}
	}
}

func isTrue(setting *bool) bool { return setting != nil && *setting }
