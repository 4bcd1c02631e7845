package pbssim

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/internal/wire"
)

// Job is a job to submit. The comments give qsub's options.
type Job struct {
	User      string    // the default is alice
	Group     string    // the default is users
	Queue     string    // -q
	Name      string    // -N
	Account   string    // -A
	Resources string    // -l, such as "nodes=1:ppn=2:gpus=1,walltime=600"
	Extension string    // -W x=
	Array     string    // -t, such as "0-99%10"
	Depend    string    // -W depend=, such as "afterok:3.head"
	Hold      bool      // -h
	After     time.Time // -a
	Priority  int       // -p
	Attrs     pbsproto.Attrs

	// RunTime is how long the script runs. Zero means until End, or the walltime.
	RunTime    time.Duration
	ExitStatus int
	// Overruns keeps the MOM from ending the job at its walltime.
	Overruns bool
	// PrologueExit is how the job's own prologue exits: 1 ends the job, and more sends it back
	// to the queue. Unless Resources names a prologue, a job with one gets "prologue=own.sh".
	PrologueExit int
}

// Submit queues a job and returns its id.
func (s *Server) Submit(spec Job) (string, error) {
	defer s.lock()()
	j, err := s.newJob(cmp.Or(spec.User, "alice"), spec.Queue, s.qsubAttrs(spec))
	if err != nil {
		return "", err
	}
	j.group = cmp.Or(spec.Group, j.group)
	j.runTime, j.endStatus, j.overruns = spec.RunTime, spec.ExitStatus, spec.Overruns
	j.prologueExit = spec.PrologueExit
	s.commit(j)
	return j.id, nil
}

// qsubAttrs returns what qsub would send.
func (s *Server) qsubAttrs(spec Job) pbsproto.Attrs {
	attrs := pbsproto.Attrs{
		pbsproto.Set("Job_Name", spec.Name), pbsproto.Set("Account_Name", spec.Account), pbsproto.Set("x", spec.Extension),
		pbsproto.Set("job_array_request", spec.Array), pbsproto.Set("depend", spec.Depend),
		number("Priority", spec.Priority), pbsproto.Set("Rerunable", "True"),
	}
	if spec.Hold {
		attrs = append(attrs, pbsproto.Set("Hold_Types", "u"))
	}
	if !spec.After.IsZero() {
		attrs = append(attrs, number("Execution_Time", spec.After.Unix()))
	}
	if spec.PrologueExit != 0 {
		attrs = append(attrs, pbsproto.SetResource("prologue", "own.sh"))
	}
	for _, item := range split(spec.Resources) {
		resource, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		if resource == "gpus" && !s.is2() {
			resource, value = "gres", "gpus:"+value
		}
		attrs = append(attrs, pbsproto.SetResource(resource, value))
	}
	return append(attrs, spec.Attrs...)
}

// newJob checks a submission, and returns a job that is not in the server yet.
func (s *Server) newJob(user, queueName string, attrs pbsproto.Attrs) (*job, error) {
	queueName = cmp.Or(queueName, s.attrs.Get("default_queue"))
	if queueName == "" {
		return nil, refuse(pbsproto.CodeNoDefaultQueue, "No default queue specified")
	}
	q, err := s.queue(queueName)
	if err != nil {
		return nil, err
	}
	j := &job{name: "STDIN", user: user, group: "users", queue: q}
	if err := s.alter(j, attrs); err != nil {
		return nil, err
	}
	if err := q.accepts(j); err != nil {
		return nil, err
	}
	if j.depends, err = s.parseDepend(j.attrs.Get("depend")); err != nil {
		return nil, err
	}
	brackets := ""
	if request := j.attrs.Get("job_array_request"); request != "" {
		if j.elements, err = parseArray(j, request); err != nil {
			return nil, err
		}
		brackets = "[]"
	}
	s.lastSeq++
	j.id = strconv.Itoa(s.lastSeq) + brackets + "." + s.options.Name
	return j, nil
}

// alter sets a job's attributes: all of them, or none.
func (s *Server) alter(j *job, changes pbsproto.Attrs) error {
	attrs, err := s.apply(j.attrs, changes, func(string) bool { return true })
	if err != nil {
		return err
	}
	if name, ok := attrs.Lookup("Job_Name", ""); ok {
		j.name = name
	}
	if holds, ok := attrs.Lookup("Hold_Types", ""); ok {
		j.holds = editHolds("", holds, true)
	}
	if groups, ok := attrs.Lookup("group_list", ""); ok {
		j.group, _, _ = strings.Cut(groups, "@")
	}
	for _, a := range changes {
		switch a.Name {
		case "exec_host":
			j.execHost = a.Value
		case "exec_gpus":
			j.execGPUs = a.Value
		}
	}
	j.notBefore, _ = strconv.ParseInt(attrs.Get("Execution_Time"), 10, 64)
	j.attrs = slices.Clone(slices.DeleteFunc(attrs, func(a pbsproto.Attr) bool {
		return slices.Contains([]string{"Job_Name", "Hold_Types", "exec_host", "exec_gpus"}, a.Name)
	}))
	if _, ok := changes.Lookup(resourceList, "nodes"); ok {
		j.deriveFromNodes()
	}
	return nil
}

func (s *Server) commit(j *job) {
	s.register(j)
	s.enter(j, j.queue, 0)
	j.attrs = with(j.attrs, pbsproto.Attr{Name: "depend", Op: pbsproto.OpUnset})
	s.settle(j)
	if j.elements != nil {
		if !s.is6() {
			indices, _, _ := strings.Cut(j.attrs.Get("job_array_request"), "%")
			j.attrs = with(j.attrs, pbsproto.Set("job_array_request", indices))
		}
		s.growArray(j.elements)
	} else {
		s.awaitDependencies(j)
	}
	s.wake(pbsproto.WakeNewJob)
}

// draft is a submission over the wire.
type draft struct {
	job    *job
	script string
}

var (
	sleepCommand = regexp.MustCompile(`\bsleep +([0-9.]+)`)
	exitCommand  = regexp.MustCompile(`\bexit +([0-9]+)`)
)

func (s *Server) submitStep(c *session, q *request) error {
	if q.kind == wire.QueueJob || q.kind == wire.QueueJob2 {
		if q.user == "root" {
			return refuse(pbsproto.CodeBadUser, "Bad UID for job execution")
		}
		j, err := s.newJob(q.user, q.text, q.attrs)
		if err == nil {
			c.draft = &draft{job: j}
			c.reply.text(wire.ReplyQueued, j.id)
		}
		return err
	}
	if c.draft == nil {
		return refuse(pbsproto.CodeInvalidRequest, "Invalid request MSG=no job is being submitted")
	}
	j := c.draft.job
	switch q.kind {
	case wire.ReadyToCommit:
		c.reply.text(wire.ReplyReady, j.id)
		return nil
	case wire.JobScript:
		c.draft.script += q.text
		return nil
	case wire.JobScript2:
		c.draft.script += q.text
	default:
		c.reply.text(wire.ReplyCommitted, j.id)
	}
	// Of the script, only its first sleep and its first exit count.
	j.runTime = time.Millisecond
	if match := sleepCommand.FindStringSubmatch(c.draft.script); match != nil {
		length, _ := time.ParseDuration(match[1] + "s")
		j.runTime = max(j.runTime, length)
	}
	if match := exitCommand.FindStringSubmatch(c.draft.script); match != nil {
		j.endStatus, _ = strconv.Atoi(match[1])
	}
	c.draft = nil
	s.commit(j)
	return nil
}
