package check

import (
	"fmt"
	"slices"
	"strings"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/planner"
)

func (r *Report) checkQueues(s *site) {
	waiting := map[string]int{}
	for _, j := range s.Jobs {
		if j.State == sched.Waiting {
			waiting[j.Queue]++
		}
	}
	var sound []string
	for _, q := range s.Queues {
		if q.Stopped && waiting[q.Name] > 0 {
			r.add(Warning, "queues", fmt.Sprintf("queue %s is stopped, and jobs wait in it: %d", q.Name, waiting[q.Name]),
				qmgr("set queue %s started = true", q.Name)...)
		}
		if r.checkQueueNodes(s, q) {
			sound = append(sound, q.Name)
		}
	}
	if len(s.Queues) == 0 {
		r.add(Fault, "queues", "Torque has no execution queue", slices.Concat(
			qmgr("create queue batch queue_type = execution, started = true, enabled = true"),
			qmgr("set server default_queue = batch"))...)
	} else if len(sound) > 0 {
		r.add(OK, "queues", strings.Join(sound, ", "))
	}
}

// checkQueueNodes reports whether a queue has a node to run its jobs on.
func (r *Report) checkQueueNodes(s *site, q *sched.Queue) bool {
	hosts := map[string]bool{}
	for _, name := range q.Hosts {
		hosts[name] = true
	}
	listed := func(n *sched.Node) bool { return len(hosts) == 0 || hosts[n.Name] }
	suited := func(n *sched.Node) bool {
		return !slices.ContainsFunc(q.Properties, func(property string) bool { return !n.Has(property) })
	}
	nodes := s.snapshot.Nodes
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(n *sched.Node) bool { return listed(n) && suited(n) }) {
		return len(nodes) > 0
	}

	var settings pbsproto.Object
	if i := slices.IndexFunc(s.queues, func(o pbsproto.Object) bool { return o.Name == q.Name }); i >= 0 {
		settings = s.queues[i]
	}
	var causes, mend []string
	unlisted := !slices.ContainsFunc(nodes, listed)
	if unlisted {
		causes = append(causes, "acl_hosts = "+settings.Get("acl_hosts"))
		mend = qmgr("unset queue %s acl_hosts", q.Name)
	}
	if !unlisted || !slices.ContainsFunc(nodes, suited) {
		if own := settings.Resource("resources_default", "neednodes"); own != "" {
			causes = append(causes, "resources_default.neednodes = "+own)
			mend = append(mend, qmgr("unset queue %s resources_default.neednodes", q.Name)...)
		} else {
			causes = append(causes, "the server's resources_default.neednodes = "+s.server.Resource("resources_default", "neednodes"))
			mend = append(mend, qmgr("unset server resources_default.neednodes")...)
		}
	}
	level := Fault
	if q.Stopped {
		level = Warning
	}
	r.add(level, "queues", fmt.Sprintf("queue %s maps to no node, because of %s. Correct that, or lift it with this",
		q.Name, strings.Join(causes, " and ")), mend...)
	return false
}

// shownJobs is how many of the jobs that can never start are named.
const shownJobs = 10

// checkJobs makes one plan, to find the jobs that the policy would never start.
func (r *Report) checkJobs(s *site) {
	hopeless := 0
	for _, w := range planner.New(s.config.Policy).Plan(s.snapshot, nil).Waiting {
		// Reservations made with setres are not known here.
		if !w.Reason.Cause.Never() || w.Job.Request.Reservation != "" {
			continue
		}
		if hopeless++; hopeless <= shownJobs {
			r.add(Warning, "jobs", fmt.Sprintf("job %s of %s will never start: %s. Change it with qalter, or change the policy",
				w.Job.ID, w.Job.User, w.Reason.Text))
		}
	}
	switch {
	case hopeless > shownJobs:
		r.add(Warning, "jobs", fmt.Sprintf("nor will %d more. See lanai showq -b", hopeless-shownJobs))
	case hopeless == 0:
		r.add(OK, "jobs", fmt.Sprintf("%d in the queue, and none that could never start", len(s.Jobs)))
	}
}
