package sim

import (
	"reflect"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/torque/request"
)

// loggedRequest is a request in its owner's words. Jobs that asked for the same share one.
type loggedRequest struct{ request.Spec }

// reading is what one configuration makes of a loggedRequest.
type reading struct {
	blocking []string
	refused  bool            // no configuration but [requests] would let it run
	parsed   *request.Parsed // nil if it is what the trace has already
}

// reread returns the trace's jobs as a policy reads their requests, and counts those that it blocks.
func reread(trace *Trace, policy sched.RequestPolicy) ([]*Job, request.Tally) {
	site := &request.Site{Policy: policy, HasGPUs: Capacity(trace.Nodes).GPUs > 0, CountsDisk: true}
	site.Resources = map[string]bool{}
	for _, n := range trace.Nodes {
		for _, named := range n.Capacity.Named {
			site.Resources[named.Name] = true
		}
	}
	jobs, readings := slices.Clone(trace.Jobs), map[*loggedRequest]reading{}
	var blocked request.Tally
	for i, j := range jobs {
		if j.logged == nil {
			continue
		}
		r, known := readings[j.logged]
		if !known {
			r = j.logged.readAt(site)
			readings[j.logged] = r
		}
		blocked.Add(j.ID, r.blocking)
		if r.refused {
			jobs[i] = new(*j)
			jobs[i].Blocked = sched.Reason{Cause: sched.Unsupported, Text: "its request is blocked by " + strings.Join(r.blocking, ", ")}
		} else if r.parsed != nil {
			jobs[i] = j.asking(r.parsed)
		}
	}
	return jobs, blocked
}

func (l *loggedRequest) readAt(site *request.Site) reading {
	plain, _ := request.Parse(l.Spec, nil) // as the trace has it, faults and all
	parsed, err := request.Parse(l.Spec, site)
	r := reading{blocking: request.BlockingWords(l.Spec, site), refused: err != nil}
	if parsed.QOS != plain.QOS || !reflect.DeepEqual(parsed.Request, plain.Request) {
		r.parsed = &parsed
	}
	return r
}

// asking returns a copy of the job with another reading of its request. What was taken
// out of the first reading, because the trace's nodes cannot show it, stays out.
func (j *Job) asking(parsed *request.Parsed) *Job {
	c, old := *j, &j.Request
	c.Request, c.QOS, c.Override.QOS = parsed.Request, parsed.QOS, parsed.QOS
	r := &c.Request
	r.Reservation, r.AnyReservation, r.GPUMemory = "", false, min(r.GPUMemory, old.GPUMemory)
	if old.NodeSets == nil {
		r.NodeSets = nil
	}
	if old.Partition == "" && old.Partitions == nil {
		r.Partition, r.Partitions = "", nil
	}
	r.Parts = slices.Clone(r.Parts)
	for i := range r.Parts {
		part := &r.Parts[i]
		if part.Task.Swap, part.Task.Disk = 0, 0; old.Total().Memory == 0 {
			part.Task.Memory = 0
		}
		if len(r.Parts) == len(old.Parts) && part.Host != "" {
			part.Host, part.Properties = old.Parts[i].Host, old.Parts[i].Properties
		}
	}
	return &c
}
