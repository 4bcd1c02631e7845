package command

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

var showstartSpec = &spec{
	name:     "showstart",
	operands: "JOB|REQUEST...",
	summary:  "Say when a job, or a request not yet submitted, will start",
	details: `A promise is a latest start that lanai keeps. An estimate supposes that every job
runs for its full walltime and that nothing of higher priority arrives.
A REQUEST is written as after qsub -l, or as CORES@DURATION. The flags say whose it would be.
Without -c it goes to the default queue, or if it could never run there to one where it could.`,
	examples:    []string{"showstart 4012", "showstart -c gpu nodes=2:ppn=8:gpus=4,walltime=4:00:00"},
	minOperands: 1, maxOperands: many,
	complete: jobIDs,
	define: func(flags *pflag.FlagSet) action {
		owner := ownerFlags(flags)
		return func(r *request, operands []string) (result, error) {
			requests := slices.DeleteFunc(slices.Clone(operands), func(o string) bool { return !isRequest(o) })
			if len(requests) > maxDiagnosed {
				return nil, usagef("give at most %d requests at once", maxDiagnosed)
			}
			jobs, err := r.selectJobs(slices.DeleteFunc(operands, isRequest))
			list := &startList{Starts: mapped(jobs, r.startOf)}
			for _, text := range requests {
				j, fault := r.imagineRequest(*owner, text)
				if err = errors.Join(err, fault); fault == nil {
					start := r.startOf(j)
					start.ID, start.Request = "", text
					list.Starts = append(list.Starts, start)
				}
			}
			if len(list.Starts) == 0 {
				return nil, err
			}
			return list, err
		}
	},
}

var shortRequest = regexp.MustCompile(`^(\d+)@(.+)$`)

func isRequest(operand string) bool {
	return strings.Contains(operand, "=") || shortRequest.MatchString(operand)
}

// ownerFlags declares the flags that say whose job an imagined one is.
func ownerFlags(flags *pflag.FlagSet) *sched.Owner {
	var o sched.Owner
	flags.StringVarP(&o.User, "user", "u", "", "as `USER`, and not as the caller")
	flags.StringVarP(&o.Group, "group", "g", "", "in `GROUP`")
	flags.StringVarP(&o.Account, "account", "a", "", "charged to `ACCOUNT`")
	flags.StringVarP(&o.Queue, "queue", "c", "", "in `QUEUE`")
	flags.StringVarP(&o.QOS, "qos", "q", "", "with `QOS`")
	return &o
}

// imagine makes a job that has not been submitted.
func (r *request) imagine(o sched.Owner, request sched.Request) (*sched.Job, error) {
	if queues := credentialNames(sched.QueueKind)(r.view, nil); o.Queue != "" && !slices.Contains(queues, o.Queue) {
		return nil, notFound("execution queue", o.Queue, queues)
	}
	if o.User = cmp.Or(o.User, r.Caller.User); o.User != r.Caller.User && r.view.Hides(o.User) {
		return nil, errors.New("you may ask only for yourself, since the server's query_other_jobs is off")
	}
	if o.Group == "" && o.User != "" {
		if _, known := r.groups[o.User]; !known {
			r.groups[o.User] = r.groupOf(o.User)
		}
		o.Group = r.groups[o.User]
	}
	return &sched.Job{User: o.User, Group: o.Group, Account: o.Account, Queue: o.Queue, QOS: o.QOS, Request: request, Submitted: r.now, Eligible: r.now}, nil
}

// groupOf guesses the group of a user's next job: that of her latest in the queue,
// or her primary group, or that of her last run. It is "" if nothing tells.
func (r *request) groupOf(user string) string {
	for _, j := range slices.Backward(r.view.Snapshot.Jobs) {
		if j.User == user {
			return j.Group
		}
	}
	if group := admin.PrimaryGroup(r.ctx, user); group != "" {
		return group
	}
	group, _ := r.daemon.LastGroup(r.ctx, user) // a forecast is of use even when the history cannot be read
	return group
}

func (r *request) imagineRequest(o sched.Owner, text string) (*sched.Job, error) {
	parsed, err := r.view.Cluster.ParseRequest(shortRequest.ReplaceAllString(text, "procs=$1,walltime=$2"))
	if err != nil {
		return nil, fmt.Errorf("%.80s: %s", text, strings.TrimPrefix(err.Error(), text+": "))
	}
	o.QOS = cmp.Or(o.QOS, parsed.QOS)
	j, err := r.imagine(o, parsed.Request)
	if err == nil && j.Queue == "" {
		j.Queue = r.queueFor(*j)
	}
	return j, err
}

// queueFor returns the default queue if a job could ever run there, or else the first where it could.
func (r *request) queueFor(j sched.Job) string {
	queues := mapped(r.view.Snapshot.Queues, func(q *sched.Queue) string { return q.Name })
	if slices.Contains(queues, r.view.Cluster.Server.DefaultQueue) {
		queues = distinctInOrder(slices.Insert(queues, 0, r.view.Cluster.Server.DefaultQueue))
	}
	for _, j.Queue = range queues {
		if trial := j; !ask(r, r.view.Explain, &trial).Never {
			return j.Queue
		}
	}
	return append(queues, "")[0]
}

type startList struct {
	heading
	Starts []start `json:"starts"`
}

type start struct {
	ID        string          `json:"id,omitempty"`
	Request   string          `json:"request,omitempty"`
	Queue     string          `json:"queue,omitempty"`
	Cores     int64           `json:"cores"`
	GPUs      int64           `json:"gpus"`
	Walltime  sched.Duration  `json:"walltime"`
	Kind      startKind       `json:"kind"`
	Start     sched.Time      `json:"start,omitempty"`
	Latest    sched.Time      `json:"promised_start,omitempty"`
	Partition string          `json:"partition,omitempty"`
	Placement sched.Placement `json:"placement,omitempty"`
	Reason    sched.Reason    `json:"reason,omitzero"`
}

type startKind string

const (
	started   startKind = "started"
	promised  startKind = "promise"
	estimated startKind = "estimate"
	unknown   startKind = "unknown"
)

func (r *request) startOf(j *sched.Job) start {
	e, total := ask(r, r.view.Plan.Estimate, j), report.Size(j)
	s := start{ID: shortID(j), Queue: j.Queue, Cores: total.Cores, GPUs: total.GPUs, Walltime: j.Request.Walltime,
		Kind: estimated, Start: max(e.Start, r.now), Partition: r.rows.PartitionOf(e.Placement), Placement: e.Placement}
	switch {
	case j.State != sched.Waiting:
		s.Kind, s.Start = started, j.Started
	case e.Start == sched.Never:
		s.Kind, s.Start, s.Partition, s.Reason = unknown, 0, "", e.Reason
	case e.Latest != 0 && r.mode() == "scheduling":
		s.Kind, s.Latest = promised, max(e.Latest, r.now)
	}
	return s
}

func (l *startList) text(p *page) {
	for _, s := range l.Starts {
		subject, needs := "job "+s.ID, units.Count(s.Cores, "proc")
		if s.ID == "" {
			subject = strings.TrimSuffix("a new job in queue "+s.Queue, " in queue ")
		}
		if s.GPUs > 0 {
			needs += " and " + units.Count(s.GPUs, "GPU")
		}
		length := (&sched.Request{Walltime: s.Walltime}).Duration()
		p.line("%s requires %s for %s", subject, needs, length)
		if s.Kind == unknown {
			p.tinted(yellow, "No start can be foreseen: %s", sentence(s.Reason.Text))
			p.blank()
			continue
		}
		p.line("Earliest start in      %11s on %s", report.Until(l.Time, s.Start), p.date(s.Start))
		if s.Walltime > 0 {
			p.line("Earliest completion in %11s on %s", report.Until(l.Time, length.After(s.Start)), p.date(length.After(s.Start)))
		}
		p.line("Best Partition: %s", s.Partition)
		if len(s.Placement) > 0 {
			p.line("Nodes: %s", describePlacement(s.Placement))
		}
		switch s.Kind {
		case started:
			p.line("It has started.")
		case promised:
			p.tinted(green, "It has a promise: whatever else arrives, it starts by %s.", p.date(s.Latest))
		default:
			p.line("This is an estimate: jobs that end early or arrive ahead of it will move it.")
		}
		p.blank()
	}
}
