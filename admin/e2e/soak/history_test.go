package soak

import (
	"cmp"
	"math"
	"slices"
)

const never seconds = math.MaxInt64 / 2

// observation is the cluster at one moment.
type observation struct {
	now    seconds
	nodes  []node
	jobs   []*job
	faults map[string]fault
	claims *claims // nil while lanai is stopped

	coresKeptFor map[string][]string // the jobs that each node's status names
	refusedSlot  []string            // jobs that met their array's slot limit since the previous observation
}

// claims are what lanai says. The checks test them, and do not rely on them.
type claims struct {
	at        seconds // of the cycle
	promises  map[string]promise
	delays    []delay           // logged since the last claims
	starting  map[string]bool   // jobs that lanai has started or is starting
	reasons   map[string]string // why jobs wait; only quoted in findings
	byUser    map[string]usage
	byJob     map[string]usage
	fairshare float64 // the cost of all jobs, as priorities count it
}

type promise struct {
	start seconds
	hosts []string
}

type delay struct {
	job      string
	from, to seconds // to is never if the promise was withdrawn
	why      string
}

// history is what the observations so far show. All checks read it.
type history struct {
	*site
	observation
	before  seconds // the time of the previous observation
	records map[string]*record
	order   []*record // oldest first

	// These hold the last time at which something was so.
	broken, deadly, slow map[string]seconds // by node
	stopped              seconds            // lanai
	// unlucky is by user: a start of hers on several nodes failed while some node was
	// broken. Torque does not say which node it was, so lanai may avoid them all for her.
	unlucky map[string]seconds
}

// record is the history of one job.
type record struct {
	*job           // as last seen
	previous  *job // one observation earlier; the same as job if it was new
	gone      bool // the server no longer shows it
	runs      []*run
	unseen    int64   // starts since the previous observation of which the server showed no trace
	triedAt   seconds // when its latest start was noticed
	changedAt seconds // when it was last seen altered, held or released
}

// run is one start of a job.
type run struct {
	number    int64
	started   seconds
	noticed   seconds
	hosts     []string
	scriptRan bool
	// requests holds what the job was started with. There are two if it was
	// altered at about the time of its start, and either may be the true one.
	requests []request
}

func newHistory(s *site) *history {
	return &history{
		site: s, records: map[string]*record{},
		broken: map[string]seconds{}, deadly: map[string]seconds{}, slow: map[string]seconds{}, unlucky: map[string]seconds{},
	}
}

func (h *history) add(o observation) {
	h.before, h.observation = cmp.Or(h.now, o.now), o
	if o.claims == nil {
		h.stopped = o.now
	}
	for _, n := range o.nodes {
		if f := o.faults[n.name]; !n.up || f != healthy && f != slowPrologue {
			h.broken[n.name] = o.now
		} else if f == slowPrologue {
			h.slow[n.name] = o.now
		}
		if o.faults[n.name] == blackHole {
			h.deadly[n.name] = o.now
		}
	}
	for _, r := range h.order {
		r.previous, r.gone, r.unseen = r.job, true, 0
	}
	for _, j := range o.jobs {
		r := h.records[j.id]
		if r == nil {
			r = &record{previous: &job{state: "Q", request: j.request}}
			h.records[j.id], h.order = r, append(h.order, r)
		}
		r.see(j, o.now)
		failed := r.unseen > 0 || r.triedAt == o.now && !j.scriptRan && !j.holdsNodes()
		if failed && j.nodes > 1 && slices.ContainsFunc(o.nodes, func(n node) bool { return h.within(h.grace(), h.broken[n.name]) }) {
			h.unlucky[j.user] = o.now
		}
	}
}

// How long lanai may avoid a node or a job after its last failure. It waits longer
// for a node that ended jobs, since each try of that one may cost a job.
const (
	longestBackoff = 11 * 60
	deadlyBackoff  = 4*60*60 + 60
)

// mayAvoid reports whether lanai has grounds to keep a user's jobs off a node.
func (h *history) mayAvoid(node, user string) bool {
	return h.within(longestBackoff, max(h.broken[node], h.unlucky[user])) || h.within(deadlyBackoff, h.deadly[node])
}

// grace is how long lanai has to react, and how long an event may be the cause of a delay.
func (h *history) grace() seconds { return 3*h.step + 2*h.blur }

func (r *record) see(j *job, now seconds) {
	r.job, r.gone = j, false
	if j.request != r.previous.request || j.state == "H" || r.previous.state == "H" {
		r.changedAt = now
	}
	if r.unseen = j.starts - r.previous.starts; r.unseen > 0 {
		r.triedAt = now
	}
	if len(j.hosts) == 0 || j.starts == 0 || !j.holdsNodes() && (j.state != "C" || j.ended == 0) {
		return
	}
	if r.run() == nil {
		r.runs = append(r.runs, &run{number: j.starts, noticed: now, hosts: j.hosts, requests: slices.Compact([]request{r.previous.request, j.request})})
		r.unseen = max(r.unseen-1, 0)
	}
	run := r.run()
	run.started, run.scriptRan = j.started, run.scriptRan || j.scriptRan
}

// run returns the job's latest start, or nil if it was never seen on its nodes.
func (r *record) run() *run {
	if n := len(r.runs); n > 0 && r.runs[n-1].number == r.starts {
		return r.runs[n-1]
	}
	return nil
}

// inState returns the jobs that the server shows in one of those states. All
// in the states R, S and E have a run.
func (h *history) inState(states ...string) (list []*record) {
	for _, r := range h.order {
		if !r.gone && slices.Contains(states, r.state) && (!r.holdsNodes() || r.run() != nil) {
			list = append(list, r)
		}
	}
	return list
}

// within reports whether a time lies no more than so long ago.
func (h *history) within(length, then seconds) bool { return then > 0 && h.now-then <= length }

// startDelay returns how long after lanai's decision a run may have begun. On a
// node with a slow prologue, a start may have waited for one on each core.
func (h *history) startDelay(r *run) seconds {
	queue := h.node(r.hosts[0]).cores * prologueSteps * h.step
	if slices.ContainsFunc(r.hosts, func(host string) bool { return h.slow[host] >= r.started-queue }) {
		return h.blur + queue
	}
	return h.blur
}

// due returns when a run's walltime is over, at the earliest.
func (r *run) due() seconds {
	return r.started + least(r.requests, func(q request) seconds { return cmp.Or(q.walltime, never) })
}

func least[T cmp.Ordered](requests []request, of func(request) T) T {
	return min(of(requests[0]), of(requests[len(requests)-1]))
}

func most[T cmp.Ordered](requests []request, of func(request) T) T {
	return max(of(requests[0]), of(requests[len(requests)-1]))
}

// amount is a part of the cluster.
type amount struct{ jobs, cores, gpus, memory int64 }

func (a amount) plus(b amount) amount {
	return amount{a.jobs + b.jobs, a.cores + b.cores, a.gpus + b.gpus, a.memory + b.memory}
}

func (a amount) fitsIn(b amount) bool {
	return a.jobs <= b.jobs && a.cores <= b.cores && a.gpus <= b.gpus && a.memory <= b.memory
}

// keeps returns what a request keeps from other jobs on one of its nodes.
func (q request) keeps(n node) amount {
	if q.exclusive {
		return amount{cores: n.cores, gpus: n.gpus, memory: max(n.memory, q.ppn*q.pmem)}
	}
	return amount{cores: q.ppn, gpus: q.gpusPerNode, memory: q.ppn * q.pmem}
}

// keeps returns the least and the most that a run may be keeping on one of its nodes.
func (r *run) keeps(n node) (atLeast, atMost amount) {
	a, b := r.requests[0].keeps(n), r.requests[len(r.requests)-1].keeps(n)
	return amount{0, min(a.cores, b.cores), min(a.gpus, b.gpus), min(a.memory, b.memory)},
		amount{0, max(a.cores, b.cores), max(a.gpus, b.gpus), max(a.memory, b.memory)}
}
