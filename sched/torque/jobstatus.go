package torque

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// jobAttributes are all that is asked of a job. Its environment is not among them.
var jobAttributes = []string{
	"Job_Name", "Job_Owner", "euser", "egroup", "Account_Name", "queue", "queue_type", "queue_rank",
	"job_state", "substate", "Hold_Types", "depend", "comment", "Rerunable", "interactive",
	"ctime", "etime", "mtime", "Execution_Time", "start_time", "start_count", "comp_time", "exit_status",
	"Resource_List", "x", "node_exclusive", "L_Request", "request_version", "req_information",
	"exec_host", "exec_gpus", "gpus_reserved", "cpuset_string", "memset_string", "resources_used", "session_id",
}

// jobStatus is a job's attributes, not yet interpreted.
type jobStatus struct {
	id, name, owner, user, group, account, queue     string
	letter, holds, depend, comment                   string
	execHost, execGPUs, needNodes, prologue          string
	pinned                                           pinning
	routing, ranked, rerunnable, interactive         bool
	substate, startCount, session                    int64
	created, eligible, modified, after, start, ended sched.Time
	askedNoLimit, placeholder                        bool
	exitStatus                                       *int64
	used                                             rm.Used
	spec                                             request.Spec
}

func readJobStatus(o pbsproto.Object) jobStatus {
	s := jobStatus{id: o.Name, rerunnable: true}
	var byTasks bool
	for _, a := range o.Attrs {
		switch a.Name {
		case "Job_Name":
			s.name = a.Value
		case "Job_Owner":
			s.owner, _, _ = strings.Cut(a.Value, "@")
		case "euser":
			s.user = a.Value
		case "egroup":
			s.group = a.Value
		case "Account_Name":
			s.account = a.Value
		case "queue":
			s.queue = a.Value
		case "queue_type":
			s.routing = a.Value == "R"
		case "queue_rank":
			s.ranked = true
		case "job_state":
			s.letter = a.Value
		case "substate":
			s.substate = number(a.Value)
		case "Hold_Types":
			s.holds = strings.Trim(a.Value, "n")
		case "depend":
			s.depend = awaitedIn(a.Value)
		case "comment":
			s.comment = a.Value
		case "Rerunable":
			s.rerunnable = truth(a.Value)
		case "interactive":
			s.interactive = truth(a.Value) || number(a.Value) > 0 // a port, to managers of some versions
		case "ctime":
			s.created = epoch(a.Value)
		case "etime":
			s.eligible = epoch(a.Value)
		case "mtime":
			s.modified = epoch(a.Value)
		case "Execution_Time":
			s.after = epoch(a.Value)
		case "start_time":
			s.start = epoch(a.Value)
		case "comp_time":
			s.ended = epoch(a.Value)
		case "start_count":
			s.startCount = number(a.Value)
		case "session_id":
			s.session = number(a.Value)
		case "exit_status":
			s.exitStatus = new(number(a.Value))
		case "exec_host":
			s.execHost = a.Value
		case "exec_gpus":
			s.execGPUs = a.Value
		case "gpus_reserved":
			s.pinned.gpus = a.Value
		case "memset_string":
			s.pinned.numaNodes = a.Value
		case "cpuset_string":
			s.pinned.threads = a.Value
		case "resources_used":
			switch a.Resource {
			case "cput":
				s.used.CPU, _ = request.ParseDuration(a.Value)
			case "mem":
				s.used.Memory, _ = request.ParseSize(a.Value)
			}
		case "Resource_List":
			if a.Resource == "prologue" {
				s.prologue = a.Value
			}
			if a.Resource == "neednodes" {
				s.needNodes = a.Value
			} else if !request.Derived(a.Resource) {
				s.spec.Resources = append(s.spec.Resources, request.Setting{Name: a.Resource, Value: a.Value})
			}
		case "submit_args":
			s.askedNoLimit = asksNoSlotLimit(a.Value)
		case "x":
			s.spec.Extension = strings.TrimPrefix(s.spec.Extension+";"+a.Value, ";")
		case "node_exclusive":
			s.spec.Exclusive = truth(a.Value)
		case "L_Request":
			s.spec.Tasks = a.Value
		case "request_version":
			byTasks = a.Value == "2"
		case "req_information":
			if !strings.HasPrefix(a.Resource, "task_usage") && !strings.HasPrefix(a.Resource, "hostlist") {
				s.spec.TaskInfo = append(s.spec.TaskInfo, request.Setting{Name: a.Resource, Value: a.Value})
			}
		}
	}
	// A server with cgroups also describes every started job in req_information.
	if byTasks && s.spec.Tasks == "" {
		s.spec.Tasks = request.TasksText(s.spec.TaskInfo)
	}
	return s
}

// awaitedIn returns what a depend attribute says that the job waits for. The rest
// names the jobs that wait for it, and changes without moving its mtime.
func awaitedIn(depend string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(depend, ","), func(item string) bool { return strings.HasPrefix(item, "before") }), ",")
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func epoch(text string) sched.Time { return sched.Time(number(text)) }

func truth(text string) bool { return strings.EqualFold(text, "true") }

// launching reports whether the server has given the job nodes and is still
// sending it, or its files, there. Its state may be Q until that is done.
func (s *jobStatus) launching() bool {
	const stagingIn, copyingCheckpoint, sending, starting = 15, 17, 40, 41
	return s.execHost != "" && (s.letter == "Q" || s.letter == "R") &&
		slices.Contains([]int64{stagingIn, copyingCheckpoint, sending, starting}, s.substate)
}

// staged reports whether the job's files are on its first host already.
func (s *jobStatus) staged() bool {
	const stagedIn = 16
	return s.substate == stagedIn && s.execHost != ""
}

// state returns where an unfinished job stands.
func (s *jobStatus) state() sched.JobState {
	const firstOfRerun, lastOfRerun = 60, 63
	switch {
	case s.letter == "E", s.letter == "R" && s.substate >= firstOfRerun && s.substate <= lastOfRerun:
		return sched.Exiting
	case s.letter == "R", s.launching():
		return sched.Running
	case s.letter == "S":
		return sched.Suspended
	}
	return sched.Waiting
}

// holdsNodes reports whether exec_host and exec_gpus are true. They stay on other jobs too.
func (s *jobStatus) holdsNodes() bool { return s.state() != sched.Waiting }

// blocked returns what in Torque keeps a waiting job from starting. The server
// would start most such jobs if told to.
func (s *jobStatus) blocked(now sched.Time) sched.Reason {
	switch {
	case s.letter == "T":
		return sched.Reason{Cause: sched.Routing, Text: "it is on its way into a queue"}
	case s.routing:
		return sched.Reason{Cause: sched.Routing, Text: "it is in the routing queue " + s.queue + ", and no queue has taken it yet"}
	case s.letter == "H" || s.holds != "":
		return s.held()
	case s.letter == "W" && s.after <= now:
		return sched.Reason{Cause: sched.NotYet, Text: "its start time has come, and Torque is about to release it"}
	case s.letter != "Q" && s.letter != "W":
		return sched.Reason{Cause: sched.Held, Text: "Torque has it in state " + strconv.Quote(s.letter)}
	}
	return sched.Reason{}
}

func (s *jobStatus) held() sched.Reason {
	switch {
	case strings.Contains(s.holds, "u"):
		return sched.Reason{Cause: sched.Held, Text: "it has a user hold; qrls releases it"}
	case strings.Contains(s.holds, "o"):
		return sched.Reason{Cause: sched.Held, Text: "it has an operator hold; an operator's qrls -h o releases it"}
	case s.depend != "" && s.holds != "l":
		return sched.Reason{Cause: sched.Dependency, Text: "it waits for other jobs: " + s.depend}
	case strings.Contains(s.holds, "s"):
		return sched.Reason{Cause: sched.Held, Text: "it has a system hold; a manager's qrls -h s releases it"}
	case request.ArrayOf(s.id) != "":
		return sched.Reason{Cause: sched.ArraySlots, Text: "its array has as many jobs running or ready as its slot limit allows"}
	}
	return sched.Reason{Cause: sched.Held, Text: "Torque holds it"}
}

// asked is a request that has been read. Jobs that ask for the same share one.
type asked struct {
	request.Parsed
	text  string
	fault sched.Reason
	site  *request.Site // that it was read for
}

func readRequest(spec request.Spec, text string, site *request.Site) *asked {
	parsed, err := request.Parse(spec, site)
	a := &asked{Parsed: parsed, text: text, site: site}
	if err != nil {
		a.fault = sched.Reason{Cause: sched.Unsupported, Text: err.Error()}
	}
	return a
}

// job interprets the status.
func (s *jobStatus) job(a *asked, now sched.Time) *Job {
	core := &sched.Job{
		ID: s.id, Name: s.name, User: cmp.Or(s.user, s.owner), Group: s.group, Account: s.account,
		Queue: s.queue, QOS: a.QOS, State: s.state(), Request: a.Request,
		Submitted: s.created, Eligible: cmp.Or(s.eligible, s.created),
		Rerunnable: s.rerunnable && !s.interactive, Array: request.ArrayOf(s.id),
	}
	finished := s.letter == "C"
	j := &Job{
		RMJob: rm.Job{
			Job: core, Terms: a.Terms, NativeState: s.letter, NativeHolds: s.holds, Comment: s.comment, Asked: a.text,
			Prologue: s.prologue, Interactive: s.interactive, StartCount: s.startCount, Starting: s.launching(),
			Begun: s.session > 0, Used: s.used, Finished: finished, ExitStatus: s.exitStatus,
		},
		Depend: s.depend, GPUMode: a.Mode, order: orderOf(s.id), resetGPUs: a.Reset, askedNoLimit: s.askedNoLimit,
		placeholder: s.placeholder,
		allProcs:    a.AllProcs, serverBooksGPUs: a.ServerBooksGPUs, takesRows: a.TakesRows, mergedNodes: a.MergedNodes,
	}
	cameBack := s.exitStatus != nil && sentBack(*s.exitStatus)
	// A job that is deleted while it waits to run again still shows the start and the
	// hosts of its last try. Only the end of a run gives it a comp_time.
	endedRun := finished && s.start != 0 && s.execHost != "" && s.ended != 0 && !cameBack
	switch {
	case s.holdsNodes(), endedRun:
		j.GPUs = request.ParseGPUs(s.execGPUs)
		core.Placement = request.Held(&core.Request, s.execHost, j.GPUs)
		j.GPUs, j.pinned = a.site.Confine(&core.Request, core.Placement, j.GPUs, s.pinned.gpus), s.pinned
		core.Started = cmp.Or(s.start, s.modified)
		if s.letter == "Q" {
			core.Started = s.modified // start_time is that of an earlier run
		}
	case !finished:
		core.Blocked = cmp.Or(a.fault, s.blocked(now))
		if s.letter == "W" {
			core.NotBefore = s.after
		}
		if core.FailedToStart = cameBack; s.exitStatus != nil && !cameBack {
			core.LastStarted = s.start
		}
		j.leftGPUs = request.ParseGPUs(s.execGPUs)
	}
	if finished {
		j.Ended = cmp.Or(s.ended, s.modified)
	}
	return j
}

// asked returns the job's request as it was read.
func (j *Job) asked(site *request.Site) *asked {
	return &asked{text: j.Asked, site: site, Parsed: request.Parsed{
		Request: j.Request, QOS: j.QOS, Mode: j.GPUMode, Reset: j.resetGPUs, AllProcs: j.allProcs, ServerBooksGPUs: j.serverBooksGPUs,
		TakesRows: j.takesRows, MergedNodes: j.mergedNodes, Terms: j.Terms,
	}}
}

// lacksManagerAttributes reports whether the server has left out what only managers may see.
func (s *jobStatus) lacksManagerAttributes() bool {
	return s.letter == "Q" && !s.routing && !s.ranked && s.needNodes == "" && request.ArrayOf(s.id) == ""
}
