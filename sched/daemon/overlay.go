package daemon

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/daemon/backoff"
	"lanai/sched/daemon/meter"
	"lanai/sched/rm"
)

// decisions is all that lanai knows of the cluster and the server does not, at one moment.
type decisions struct {
	cluster *rm.Cluster
	now     sched.Time
	steady  time.Duration
	state   *state
	meter   *meter.Meter
	backoff *backoff.Tracker
	actions *pendingActions
	unmet   map[string]sched.Reason // dependencies, by job
}

// overlay makes the planner's snapshot: the cluster as read, with a changed copy of
// each job and node on which lanai has a say. It uses a copy again for as long as
// that is right, since the planner saves work on whatever keeps its pointer.
type overlay struct {
	config    *conf.Config
	jobs      map[*sched.Job]*jobCopy // by the job as read
	nodes     map[nodeKey]*sched.Node
	snapshots int // how many have been made
}

type jobCopy struct {
	*sched.Job
	usedIn int // the last snapshot that had it
	// If onlyControls is set, nothing else went into the copy. It then holds until controlsVersion changes.
	onlyControls    bool
	controlsVersion int
}

type nodeKey struct {
	read      *sched.Node
	backedOff string // why it is closed, if it is
}

func newOverlay(config *conf.Config) *overlay {
	return &overlay{config: config, jobs: map[*sched.Job]*jobCopy{}}
}

func (o *overlay) snapshot(d decisions) *sched.Snapshot {
	s := d.cluster.Snapshot()
	s.Now, s.Promises = d.now, d.state.promises
	for _, r := range d.state.reservations {
		if reservationEnd(r) > s.Now {
			s.Reservations = append(s.Reservations, r)
		}
	}
	o.replaceNodes(s.Nodes, d.backoff)
	o.replaceJobs(s.Jobs, &d)
	return s
}

// replaceNodes gives each node the site's settings, and closes or restricts those on which starts have failed.
func (o *overlay) replaceNodes(nodes []*sched.Node, failures *backoff.Tracker) {
	copies := make(map[nodeKey]*sched.Node, len(nodes))
	for i, read := range nodes {
		key := nodeKey{read, failures.Closed(read.Name)}
		n := o.nodes[key]
		if n == nil {
			if n = o.configured(read); key.backedOff != "" && n.State == sched.NodeUp {
				n = new(*n)
				n.State, n.Message = sched.NodeBackedOff, key.backedOff
			}
		}
		nodes[i], copies[key] = n, n
	}
	o.nodes = copies
	failures.Restrict(nodes)
}

// configured returns a copy of the node with the site's settings. It must not be changed.
func (o *overlay) configured(read *sched.Node) *sched.Node {
	n := o.nodes[nodeKey{read: read}]
	if n == nil {
		n = new(*read)
		o.config.ApplyNode(n)
	}
	return n
}

// replaceJobs replaces each job on which lanai has a say by its changed copy.
func (o *overlay) replaceJobs(jobs []*sched.Job, d *decisions) {
	o.snapshots++
	used, version := 0, d.state.controlsVersion
	for i, j := range jobs {
		// This is true of most jobs in a long queue, and lets them pass with little work.
		onlyControls := j.State == sched.Waiting && !d.backoff.Concerns(j) && d.unmet[j.ID].Cause == ""
		if j.State != sched.Waiting {
			j = d.meter.AsStarted(j)
			jobs[i] = j
		}
		c := o.jobs[j]
		if current := onlyControls && c != nil && c.onlyControls && c.controlsVersion == version; !current {
			if _, controlled := d.state.controls[j.ID]; onlyControls && !controlled {
				continue
			}
			f := d.fieldsOf(j)
			if f == fieldsIn(j) {
				continue
			}
			if c == nil || f != fieldsIn(c.Job) {
				c = &jobCopy{Job: f.appliedTo(*j)}
				o.jobs[j] = c
			}
		}
		jobs[i], c.usedIn, c.onlyControls, c.controlsVersion = c.Job, o.snapshots, onlyControls, version
		used++
	}
	if len(o.jobs) > 2*used {
		maps.DeleteFunc(o.jobs, func(_ *sched.Job, c *jobCopy) bool { return c.usedIn != o.snapshots })
	}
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

func fieldsIn(j *sched.Job) jobFields {
	return jobFields{j.State, j.Blocked, j.Override, j.Eligible, j.Parked, j.Paused, j.Resume, j.FailedToStart}
}

func (f jobFields) appliedTo(j sched.Job) *sched.Job {
	j.State, j.Blocked, j.Override, j.Eligible = f.state, f.blocked, f.override, f.eligible
	j.Parked, j.Paused, j.Resume, j.FailedToStart = f.parked, f.paused, f.resume, f.failed
	return &j
}

// fieldsOf returns a job's fields as the planner is to see them.
func (d *decisions) fieldsOf(j *sched.Job) jobFields {
	f, control := fieldsIn(j), d.state.controls.of(j)
	f.override, f.eligible = control.Override, max(f.eligible, control.Released, control.Eligible)
	if j.State != sched.Waiting {
		f.state = d.actions.stateOf(j)
		f.paused, f.resume = d.meter.Paused(j, d.now), control.Resume && f.state == sched.Suspended
		return f
	}
	if control.Parked != 0 && !excused(control, d.cluster, j) {
		f.parked = max(control.Parked, f.eligible)
	}
	var backedOff sched.Reason
	backedOff, f.failed = d.backoff.HoldsBack(j, d.steady)
	if len(control.Holds) > 0 {
		hold := control.Holds[0]
		f.blocked = sched.Reason{Cause: sched.Held, Text: fmt.Sprintf("%s hold, set in lanai by %s", hold.Kind, hold.By)}
	} else if f.blocked.Cause == "" {
		f.blocked = cmp.Or(d.unmet[j.ID], backedOff)
	}
	return f
}
