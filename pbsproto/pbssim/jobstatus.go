package pbssim

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

// statusJobs answers StatusJob and the three kinds of selection.
func (s *Server) statusJobs(q *request, r *replyBody) error {
	r.choice = wire.ReplyStatus
	if q.kind == wire.SelectJobs {
		r.choice = wire.ReplySelected
	}
	wants, err := wantedNames(q, s.knowsJobAttr)
	if err != nil {
		return err
	}
	matches, err := s.criteria(q.attrs)
	if err != nil {
		return err
	}
	jobs, err := s.jobsNamed(q)
	if err != nil {
		return err
	}
	seesAll := q.rights >= asOperator || s.attrs.Get("query_other_jobs") == "True"
	execOnly := strings.HasPrefix(q.extension, wire.ExecQueueOnly)
	var attrs pbsproto.Attrs
	for j := range jobs {
		switch {
		case j.purged, !matches(j), !seesAll && j.user != q.user, execOnly && j.queue.routes():
		case q.kind == wire.SelectJobs:
			r.count++
			r.payload = dis.AppendString(r.payload, j.id)
		default:
			attrs = s.jobAttrs(j, attrs[:0], wants)
			if seconds, ok := j.remaining(s.now.Unix()); ok && (!s.is2() || len(q.wanted) == 0) {
				attrs = append(attrs, pbsproto.Attr{Name: "Walltime", Resource: "Remaining", Value: strconv.FormatInt(seconds, 10)})
			}
			r.object(pbsproto.KindJob, j.id, s.visible(q, pbsproto.KindJob, attrs))
		}
	}
	return nil
}

func (s *Server) jobsNamed(q *request) (iter.Seq[*job], error) {
	summarize := strings.HasPrefix(q.extension, wire.SummarizeArrays)
	var only *queue
	switch {
	case q.id == "", summarize && pbsproto.IsArray(q.id):
	case q.id[0] >= '0' && q.id[0] <= '9':
		j, err := s.job(q.id)
		if err == nil && j.elements != nil {
			return slices.Values(j.elements.jobs), nil
		}
		return slices.Values([]*job{j}), err
	default:
		var err error
		if only, err = s.queue(q.id); err != nil {
			return nil, err
		}
	}
	return func(yield func(*job) bool) {
		for j := range s.eachJob {
			shown := summarize && j.array == nil || !summarize && j.elements == nil
			if shown && (only == nil || j.queue == only) && !yield(j) {
				return
			}
		}
	}, nil
}

func (s *Server) criteria(where pbsproto.Attrs) (func(*job) bool, error) {
	var tests []func(*job) bool
	for _, a := range where {
		if a.Name != "destination" && !s.knowsJobAttr(a.Name) {
			return nil, undefined(a.Name)
		}
		compare := s.comparison(a)
		tests = append(tests, func(j *job) bool { return holds(a.Op, compare(j)) })
	}
	return func(j *job) bool {
		return !slices.ContainsFunc(tests, func(test func(*job) bool) bool { return !test(j) })
	}, nil
}

// comparison returns how a job's value compares with a criterion's.
func (s *Server) comparison(a pbsproto.Attr) func(*job) int {
	bound, err := strconv.ParseInt(a.Value, 10, 64)
	numeric := err == nil
	switch a.Name {
	case "mtime":
		return func(j *job) int { return cmp.Compare(j.modified, bound) }
	case "destination":
		return func(j *job) int { return cmp.Compare(j.queue.name, a.Value) }
	case "job_state":
		return func(j *job) int {
			if strings.Contains(a.Value, j.state) {
				return 0
			}
			return 1
		}
	}
	return func(j *job) int {
		value := s.jobAttrs(j, nil, func(name string) bool { return name == a.Name }).Resource(a.Name, a.Resource)
		if n, _ := strconv.ParseInt(value, 10, 64); numeric {
			return cmp.Compare(n, bound)
		}
		return cmp.Compare(value, a.Value)
	}
}

func holds(op pbsproto.Op, order int) bool {
	switch op {
	case pbsproto.OpNE:
		return order != 0
	case pbsproto.OpGE:
		return order >= 0
	case pbsproto.OpGT:
		return order > 0
	case pbsproto.OpLE:
		return order <= 0
	case pbsproto.OpLT:
		return order < 0
	}
	return order == 0
}

// jobAttrs appends the wanted attributes of a job.
func (s *Server) jobAttrs(j *job, attrs pbsproto.Attrs, wants func(string) bool) pbsproto.Attrs {
	text := func(name, value string) {
		if value != "" && wants(name) {
			attrs = append(attrs, pbsproto.Set(name, value))
		}
	}
	count := func(name string, n int64) {
		if n != 0 && wants(name) {
			attrs = append(attrs, number(name, n))
		}
	}
	text("Job_Name", j.name)
	text("Job_Owner", j.user+"@"+s.options.Name)
	text("job_state", j.shownState())
	count("substate", j.substate())
	text("queue", j.queue.name)
	text("server", s.options.Name)
	if j.queue.routes() {
		text("queue_type", "R")
	} else {
		text("queue_type", "E")
		text("euser", j.user)
		text("egroup", j.group)
	}
	count("queue_rank", int64(j.rank))
	count("ctime", j.created)
	count("mtime", j.modified)
	count("qtime", j.queued)
	count("etime", j.eligible)
	count("start_time", cmp.Or(j.firstStart, j.started))
	count("start_count", int64(j.starts))
	count("comp_time", j.completed)
	if j.launched {
		count("session_id", int64(j.rank))
	}
	text("exit_status", j.exitStatus)
	text("exec_host", j.execHost)
	text("exec_gpus", j.execGPUs)
	text("depend", s.dependText(j))
	if holds, shown := s.holdText(j); shown && wants("Hold_Types") {
		attrs = append(attrs, pbsproto.Set("Hold_Types", holds))
	}
	if j.array != nil {
		text("job_array_id", strconv.Itoa(j.index))
	}
	if (j.active() || j.completed != 0) && wants("resources_used") {
		attrs = s.resourcesUsed(j, attrs)
	}
	for _, a := range j.attrs {
		if wants(a.Name) {
			attrs = append(attrs, a)
		}
	}
	return attrs
}

func (j *job) shownState() string {
	if j.elements != nil && j.elements.active > 0 {
		return running
	}
	return j.state
}

var substates = map[string]int64{queued: 10, held: 20, waiting: 30, running: 42, suspended: 43, completed: 59}

func (j *job) substate() int64 {
	const beingSent = 40
	if j.state == running && !j.launched {
		return beingSent
	}
	return substates[j.state]
}

func (s *Server) holdText(j *job) (text string, shown bool) {
	switch {
	case j.slotHeld && s.is6():
		return j.holds + "l", true
	case j.array != nil:
		return j.holds, j.slotHeld || j.holds != ""
	}
	return cmp.Or(j.holds, "n"), true
}

func (j *job) remaining(now int64) (int64, bool) {
	if j.state != running {
		return 0, false
	}
	walltime, ok := parseSeconds(j.attrs.Resource(resourceList, "walltime"))
	return walltime - (now - j.started), ok
}

// resourcesUsed takes every core to be fully busy.
func (s *Server) resourcesUsed(j *job, attrs pbsproto.Attrs) pbsproto.Attrs {
	seconds := max(0, cmp.Or(j.completed, s.now.Unix())-j.started)
	for _, used := range [][2]string{
		{"cput", clockTime(seconds * int64(j.cores()))}, {"mem", "4096kb"}, {"vmem", "16384kb"}, {"walltime", clockTime(seconds)},
	} {
		attrs = append(attrs, pbsproto.Attr{Name: "resources_used", Resource: used[0], Value: used[1]})
	}
	return attrs
}
