package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/torque/accounting"
)

// torqueLog reads the accounting log of a pbs_server.
type torqueLog struct {
	*collector
	decoder  accounting.Decoder
	places   []place // of the lines that the decoder has yet to give back
	runs     accounting.Runs
	ran      map[string]lastRun        // by job ID
	requests map[string]*loggedRequest // by their text
	cores    map[string]int64          // by host: one more than the highest slot seen
}

// lastRun is where and when a job really ran.
type lastRun struct {
	job       *Job
	start     sched.Time
	placement sched.Placement
}

func newTorqueLog(c *collector) *torqueLog {
	return &torqueLog{collector: c, decoder: accounting.Decoder{Zone: time.UTC}, ran: map[string]lastRun{}, cores: map[string]int64{}, requests: map[string]*loggedRequest{}}
}

func (*torqueLog) name() string { return "Torque accounting" }
func (*torqueLog) begin()       {}

func (t *torqueLog) read(line string, at place) error {
	t.places = append(t.places, at)
	return t.decoder.Add(line, t.take)
}

func (t *torqueLog) take(entry accounting.Entry) error {
	record, at := entry.Record, t.places[0]
	t.places = t.places[entry.Lines:]
	if !entry.IsRecord {
		t.leaveOut("not an accounting record", at) // a server that crashed leaves such lines, and the rest is sound
		return nil
	}
	if record.Kind != accounting.Ended {
		return nil
	}
	var hasHosts, hasStart, hasEnd bool
	for key, value := range record.All() {
		switch key {
		case "exec_host":
			hasHosts = hasHosts || value != ""
		case "start":
			hasStart = hasStart || value != "0"
		case "end":
			hasEnd = true
		}
	}
	run, ended := t.runs.Add(record)
	switch {
	case !hasHosts || !hasStart:
		t.leaveOut("ended without having run", at)
	case !ended:
		t.leaveOut("repeats a record, or is damaged", at)
	case !hasEnd || run.Job.Submitted <= 0 || max(run.End, run.Job.Eligible) >= latest,
		run.End > accounting.LongestRun.After(run.Job.Started):
		t.leaveOut("its times are missing or impossible", at)
	case len(run.Job.Request.Parts) == 0:
		t.leaveOut("its request cannot be read", at)
	default:
		t.countSlots(run.Hosts)
		return t.addRun(run, at)
	}
	return nil
}

func (t *torqueLog) addRun(run accounting.Run, at place) error {
	j := &Job{Job: *run.Job, Run: max(sched.Duration(run.End-run.Job.Started), sched.Second)}
	j.State, j.Started, j.Placement = sched.Waiting, 0, nil
	// A job that was run again became eligible again, after the start that is logged.
	j.Eligible = min(j.Eligible, max(run.Job.Started, j.Submitted))
	j.Request.Reservation, j.Request.AnyReservation = "", false // the log does not say what was reserved
	text := run.Spec.String()
	if t.requests[text] == nil {
		t.requests[text] = &loggedRequest{run.Spec}
	}
	j.logged = t.requests[text]
	earlier, again := t.ran[j.ID]
	if again {
		t.leaveOut("an earlier run of a job that ran again", at)
		if earlier.start > run.Job.Started {
			return nil
		}
		t.complete(j)
		*earlier.job = *j
		j = earlier.job
	} else if err := t.add(j, at); err != nil {
		return err
	}
	t.ran[j.ID] = lastRun{j, run.Job.Started, run.Job.Placement}
	return nil
}

// countSlots learns how many cores hosts have from a list such as "n1/0-3,8+n2/5".
func (t *torqueLog) countSlots(execHost string) {
	for item := range strings.SplitSeq(execHost, "+") {
		host, slots, _ := strings.Cut(item, "/")
		for slot := range strings.FieldsFuncSeq(slots, func(r rune) bool { return r == ',' || r == '-' }) {
			if n, err := strconv.ParseInt(slot, 10, 64); err == nil && n >= t.cores[host] && n < sched.MaxTaskCount {
				t.cores[strings.Clone(host)] = n + 1
			}
		}
	}
}

func (t *torqueLog) end() error {
	if err := t.decoder.Flush(t.take); err != nil || t.Nodes != nil {
		return err
	}
	hosts := map[string]*sched.Node{}
	gpuChanges := map[string][]gpuChange{}
	for _, j := range t.Jobs {
		run := t.ran[j.ID]
		for _, slot := range run.placement {
			n := hosts[slot.Node]
			if n == nil {
				n = &sched.Node{Name: slot.Node}
				hosts[slot.Node] = n
			}
			n.Capacity.Cores = max(n.Capacity.Cores, t.cores[n.Name], slot.Held.Cores)
			n.Partition = cmp.Or(n.Partition, j.Request.Partition)
			if gpus := slot.Held.GPUs; gpus > 0 {
				gpuChanges[n.Name] = append(gpuChanges[n.Name], gpuChange{run.start, gpus}, gpuChange{j.Run.After(run.start), -gpus})
			}
		}
	}
	if len(hosts) > MaxNodes {
		return fmt.Errorf("the log names more than %d hosts", MaxNodes)
	}
	for _, j := range t.Jobs {
		learnFromRequest(&j.Request, t.ran[j.ID].placement, hosts)
	}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		hosts[name].Capacity.GPUs = peak(gpuChanges[name])
		t.Nodes = append(t.Nodes, hosts[name])
	}
	t.note("The nodes are those that ran jobs, with the cores, GPUs and properties that those used. Give the real ones with --nodes.")
	return nil
}

// learnFromRequest gives the hosts that ran a job the properties that it asked for,
// and takes out of the request what the log cannot confirm.
func learnFromRequest(r *sched.Request, ran sched.Placement, hosts map[string]*sched.Node) {
	properties := slices.Clone(r.Features)
	for i := range r.Parts {
		part := &r.Parts[i]
		if part.Host != "" && hosts[part.Host] == nil {
			part.Properties, part.Host = append(slices.Clone(part.Properties), part.Host), ""
		}
		properties = append(properties, part.Properties...)
	}
	r.NodeSets, r.Partitions, r.GPUMemory = nil, nil, 0
	for _, slot := range ran {
		n := hosts[slot.Node]
		for _, p := range properties {
			if !n.Has(p) {
				n.Properties = append(n.Properties, p)
			}
		}
		if n.Partition != r.Partition {
			r.Partition = ""
		}
	}
}

type gpuChange struct {
	at   sched.Time
	gpus int64
}

// peak returns the most GPUs that were held at once.
func peak(changes []gpuChange) int64 {
	slices.SortFunc(changes, func(a, b gpuChange) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.gpus, b.gpus)) })
	var held, most int64
	for _, c := range changes {
		held += c.gpus
		most = max(most, held)
	}
	return most
}
