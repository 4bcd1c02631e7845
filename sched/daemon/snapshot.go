package daemon

import (
	"fmt"
	"maps"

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

// setControls takes changed controls into memory.
func (d *Daemon) setControls(changes map[string]store.Control) {
	if len(changes) == 0 {
		return
	}
	d.controls = maps.Clone(d.controls)
	for id, control := range changes {
		if d.controls[id] = control; control.IsZero() {
			delete(d.controls, id)
		}
	}
	d.overlay.controlsChangedAt = d.overlay.snapshots
}

// overlay remembers the changed copies of jobs and nodes, since the planner
// saves work on each one whose pointer stays the same.
type overlay struct {
	jobs  map[*sched.Job]*jobCopy // by the job as read
	nodes map[nodeKey]*sched.Node

	snapshots         int // how many have been made
	controlsChangedAt int // after which of them
}

type jobCopy struct {
	*sched.Job
	usedIn   int  // the last snapshot that had it
	controls bool // nothing but its controls went into it, so it holds until they change
}

// jobFields are those of a job on which lanai has a say.
type jobFields struct {
	state    sched.JobState
	blocked  sched.Reason
	override sched.Override
	eligible sched.Time
	parked   sched.Time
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
	s.Promises = d.promises
	for _, r := range d.reservations {
		if reservationEnd(r) > s.Now {
			s.Reservations = append(s.Reservations, r)
		}
	}
	lastNodes := d.overlay.nodes
	d.overlay.nodes = make(map[nodeKey]*sched.Node, len(s.Nodes))

	for i, n := range s.Nodes {
		key := nodeKey{n, d.trouble.closes(n.Name, d.clock.steady())}
		if s.Nodes[i] = lastNodes[key]; s.Nodes[i] == nil {
			s.Nodes[i] = d.configure(n)
			if key.backedOff != "" && s.Nodes[i].State == sched.NodeUp {
				s.Nodes[i].State, s.Nodes[i].Message = sched.NodeBackedOff, key.backedOff
			}
		}
		d.overlay.nodes[key] = s.Nodes[i]
	}
	d.overlayJobs(s)
	return s
}

// overlayJobs replaces each job on which lanai has a say by its changed copy.
func (d *Daemon) overlayJobs(s *sched.Snapshot) {
	o, used := &d.overlay, 0
	if o.snapshots++; o.jobs == nil {
		o.jobs = map[*sched.Job]*jobCopy{}
	}
	for i, j := range s.Jobs {
		onlyControls := j.State == sched.Waiting && !d.trouble.concerns(j)
		if j.State != sched.Waiting {
			j = d.meter.asStarted(j)
			s.Jobs[i] = j
		}
		c := o.jobs[j]
		if current := onlyControls && c != nil && c.controls && c.usedIn > o.controlsChangedAt; !current {
			if _, controlled := d.controls[j.ID]; onlyControls && !controlled {
				continue
			}
			f := d.fieldsOf(j, s.Now)
			if f == fieldsIn(j) {
				continue
			}
			if c == nil || f != fieldsIn(c.Job) {
				c = &jobCopy{Job: f.appliedTo(*j)}
				o.jobs[j] = c
			}
		}
		s.Jobs[i], c.usedIn, c.controls = c.Job, o.snapshots, onlyControls
		used++
	}
	if len(o.jobs) > 2*used {
		maps.DeleteFunc(o.jobs, func(_ *sched.Job, c *jobCopy) bool { return c.usedIn != o.snapshots })
	}
}

func fieldsIn(j *sched.Job) jobFields {
	return jobFields{j.State, j.Blocked, j.Override, j.Eligible, j.Parked, j.Paused, j.Resume, j.FailedToStart}
}

func (f jobFields) appliedTo(j sched.Job) *sched.Job {
	j.State, j.Blocked, j.Override, j.Eligible = f.state, f.blocked, f.override, f.eligible
	j.Parked, j.Paused, j.Resume, j.FailedToStart = f.parked, f.paused, f.resume, f.failed
	return &j
}

func (d *Daemon) fieldsOf(j *sched.Job, now sched.Time) jobFields {
	f, control := fieldsIn(j), d.controls.of(j)
	f.override, f.eligible = control.Override, max(f.eligible, control.Released, control.Eligible)
	if j.State != sched.Waiting {
		if m, ok := d.moves[j.ID]; ok && m.underWay(j) {
			f.state = m.shownAs
		}
		f.paused, f.resume = d.meter.paused(j, now), control.Resume && f.state == sched.Suspended
		return f
	}
	if control.Parked != 0 && !excused(control, d.cluster, j) {
		f.parked = max(control.Parked, f.eligible)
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
