package daemon

import (
	"fmt"

	"lanai/sched"
	"lanai/sched/store"
)

// controls is replaced at each change, never written to, so that views can share it.
type controls map[string]store.Control

// of ignores what was meant for an earlier job with the same id.
func (c controls) of(j *sched.Job) store.Control {
	if control, ok := c[j.ID]; ok && control.Submitted == j.Submitted {
		return control
	}
	return store.Control{Submitted: j.Submitted}
}

// overlay remembers the changed copies of jobs and nodes, since the planner
// saves work on each one whose pointer stays the same.
type overlay struct {
	jobs  map[jobKey]*sched.Job
	nodes map[nodeKey]*sched.Node
}

type jobKey struct {
	read *sched.Job
	jobFields
}

// jobFields are those of a job on which lanai has a say.
type jobFields struct {
	state    sched.JobState
	blocked  sched.Reason
	override sched.Override
	eligible sched.Time
	paused   sched.Duration
	resume   bool
	failed   bool
}

type nodeKey struct {
	read      *sched.Node
	backedOff string
}

// snapshot is the cluster as read, with all that lanai knows and Torque does not.
func (d *Daemon) snapshot() *sched.Snapshot {
	s := d.cluster.Snapshot()
	s.Now = d.clock.time()
	s.Promises, s.Usage = d.promises, d.meter.ledger(s.Now)
	for _, r := range d.reservations {
		if reservationEnd(r) > s.Now {
			s.Reservations = append(s.Reservations, r)
		}
	}
	last := d.overlay
	d.overlay = overlay{make(map[jobKey]*sched.Job, len(last.jobs)), make(map[nodeKey]*sched.Node, len(s.Nodes))}

	for i, n := range s.Nodes {
		key := nodeKey{n, d.trouble.closes(n.Name, d.clock.steady())}
		if s.Nodes[i] = last.nodes[key]; s.Nodes[i] == nil {
			s.Nodes[i] = d.configure(n)
			if key.backedOff != "" && s.Nodes[i].State == sched.NodeUp {
				s.Nodes[i].State, s.Nodes[i].Message = sched.NodeBackedOff, key.backedOff
			}
		}
		d.overlay.nodes[key] = s.Nodes[i]
	}
	for i, j := range s.Jobs {
		if j.State != sched.Waiting {
			j = d.meter.asStarted(j)
			s.Jobs[i] = j
		} else if _, controlled := d.controls[j.ID]; !controlled && !d.trouble.concerns(j) {
			continue
		}
		key := jobKey{j, d.fieldsOf(j, s.Now)}
		if key.jobFields == fieldsAsRead(j) {
			continue
		}
		if s.Jobs[i] = last.jobs[key]; s.Jobs[i] == nil {
			changed := *j
			changed.State, changed.Blocked, changed.Override = key.state, key.blocked, key.override
			changed.Eligible, changed.Paused, changed.Resume = key.eligible, key.paused, key.resume
			changed.FailedToStart = key.failed
			s.Jobs[i] = &changed
		}
		d.overlay.jobs[key] = s.Jobs[i]
	}
	return s
}

func fieldsAsRead(j *sched.Job) jobFields {
	return jobFields{j.State, j.Blocked, j.Override, j.Eligible, j.Paused, j.Resume, j.FailedToStart}
}

func (d *Daemon) fieldsOf(j *sched.Job, now sched.Time) jobFields {
	f, control := fieldsAsRead(j), d.controls.of(j)
	f.override, f.eligible = control.Override, max(f.eligible, control.Released)
	if j.State != sched.Waiting {
		if m, ok := d.moves[j.ID]; ok && m.underWay(j) {
			f.state = m.shownAs
		}
		f.paused, f.resume = d.meter.paused(j, now), control.Resume && f.state == sched.Suspended
		return f
	}
	var backedOff sched.Reason
	backedOff, f.failed = d.trouble.holdsBack(j, d.clock.steady())
	if len(control.Holds) > 0 {
		hold := control.Holds[0]
		f.blocked = sched.Reason{Cause: sched.Held, Text: fmt.Sprintf("%s hold, set in lanai by %s", hold.Kind, hold.By)}
	} else if f.blocked.Cause == "" {
		f.blocked = backedOff
	}
	return f
}

// configure returns a copy of the node with the site's settings.
func (d *Daemon) configure(read *sched.Node) *sched.Node {
	n := *read
	d.config.ApplyNode(&n)
	return &n
}

func (d *Daemon) configuredNode(name string) *sched.Node {
	read := d.cluster.Node(name)
	if read == nil {
		return nil
	}
	if n := d.overlay.nodes[nodeKey{read: read.Node}]; n != nil {
		return n
	}
	return d.configure(read.Node)
}
