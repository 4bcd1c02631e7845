package command

import (
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/store"
)

type xmlCluster struct {
	ActiveNodes int64      `xml:"LocalActiveNodes,attr"`
	AllocProcs  int64      `xml:"LocalAllocProcs,attr"`
	ConfigNodes int        `xml:"LocalConfigNodes,attr"`
	IdleNodes   int64      `xml:"LocalIdleNodes,attr"`
	IdleProcs   int64      `xml:"LocalIdleProcs,attr"`
	UpNodes     int64      `xml:"LocalUpNodes,attr"`
	UpProcs     int64      `xml:"LocalUpProcs,attr"`
	Time        sched.Time `xml:"time,attr"`
}

type xmlQueue struct {
	Count  int      `xml:"count,attr"`
	Option string   `xml:"option,attr"`
	Jobs   []xmlJob `xml:"job"`
}

// xmlJob has Moab's attributes of a job. Rocoto matches their names by pattern, so no
// new one may contain JobID, State, JobName, User, Class or StartTime.
type xmlJob struct {
	ID          string      `xml:"JobID,attr"`
	FullID      string      `xml:"DRMJID,attr,omitempty"`
	Name        string      `xml:"JobName,attr,omitempty"`
	State       string      `xml:"State,attr"`
	User        string      `xml:"User,attr"`
	Group       string      `xml:"Group,attr,omitempty"`
	Account     string      `xml:"Account,attr,omitempty"`
	Queue       string      `xml:"Class,attr,omitempty"`
	QOS         string      `xml:"QOS,attr,omitempty"`
	Cores       int64       `xml:"ReqProcs,attr"`
	GPUs        int64       `xml:"ReqGPUs,attr,omitempty"`
	Walltime    int64       `xml:"ReqAWDuration,attr"`
	Submitted   sched.Time  `xml:"SubmissionTime,attr"`
	Started     sched.Time  `xml:"StartTime,attr"`
	Ran         int64       `xml:"AWDuration,attr,omitempty"`
	Priority    string      `xml:"StartPriority,attr,omitempty"`
	Host        string      `xml:"MasterHost,attr,omitempty"`
	Partition   string      `xml:"PAL,attr,omitempty"`
	BlockReason string      `xml:"BlockReason,attr,omitempty"`
	Description string      `xml:"Description,attr,omitempty"`
	Ended       sched.Time  `xml:"CompletionTime,attr,omitempty"`
	Code        string      `xml:"CompletionCode,attr,omitempty"`
	Request     *xmlRequest `xml:"req"`
}

type xmlRequest struct {
	Nodes    string `xml:"AllocNodeList,attr,omitempty"`
	Features string `xml:"ReqNodeFeature,attr,omitempty"`
	Tasks    int64  `xml:"TCReqMin,attr"`
}

// xmlJob returns the attributes that every list gives. It adds nothing to a private row.
func (r *request) xmlJob(row *report.Job) xmlJob {
	x := xmlJob{
		ID: row.ID, Name: row.Name, State: row.State, User: row.User, Group: row.Group, Account: row.Account, Queue: row.Queue, QOS: row.QOS,
		Cores: row.Cores, GPUs: row.GPUs, Walltime: int64(row.Limit()), Submitted: row.Submitted,
	}
	if x.State == "Exiting" { // Moab has no such state, and its readers take a job in it for lost
		x.State = "Running"
	}
	if j := r.view.Job(row.ID); j != nil && !row.Private {
		if x.FullID, x.Ran = j.ID, int64(r.rows.Ran(j)); x.State == "Hold" {
			x.State = r.holdState(j)
		}
	}
	return x
}

// holdState gives Moab's word for a held job. A dependency is a system hold, as in Torque.
func (r *request) holdState(j *sched.Job) string {
	d := r.view.JobDetail(j)
	kinds := mapped(d.Holds, func(h store.Hold) store.HoldKind { return h.Kind })
	switch {
	case slices.Contains(kinds, store.UserHold) || strings.Contains(d.TorqueHolds, "u"):
		return "UserHold"
	case slices.Contains(kinds, store.BatchHold):
		return "BatchHold"
	}
	return "SystemHold"
}

func (r *request) xmlActiveJob(row report.ActiveJob) xmlJob {
	x := r.xmlJob(&row.Job)
	x.Started, x.Host, x.Partition = row.Started, row.Host, row.Partition
	return x
}

func (r *request) xmlWaitingJob(row report.WaitingJob) xmlJob {
	x := r.xmlJob(&row.Job)
	if !row.Private {
		x.Priority = decimal(row.Priority, 0)
		x.addReason(row.Reason)
	}
	return x
}

func (x *xmlJob) addReason(reason sched.Reason) {
	if x.Description = reason.Text; reason.Cause != "" && !report.InLine(sched.Wait{Reason: reason}) {
		x.BlockReason = string(reason.Cause)
	}
}

func (r *request) xmlCheckedJob(j *checkedJob) xmlJob {
	x := r.xmlJob(&j.Job)
	x.FullID, x.Started, x.Ran, x.Partition = j.FullID, j.Started, int64(j.Ran), j.Partition
	x.addReason(j.Reason)
	if len(j.Placement) > 0 {
		x.Host = j.Placement[0].Node
	}
	if j.Priority != nil {
		x.Priority = decimal(j.Priority.Total, 0)
	}
	if j.Finished != nil {
		x.Ended, x.Code = j.Finished.Time, j.Finished.code()
	}
	return x
}

func (q *queueList) xml(r *request) *xmlData {
	load := q.Load
	data := &xmlData{Object: "queue", Cluster: &xmlCluster{
		ActiveNodes: load.Nodes.Active, IdleNodes: load.Nodes.Total - load.Nodes.Active, UpNodes: load.Nodes.Total, ConfigNodes: q.configuredNodes,
		AllocProcs: load.Cores.Active, IdleProcs: load.Cores.Total - load.Cores.Active, UpProcs: load.Cores.Total, Time: q.Time,
	}}
	add := func(wanted bool, option string, count int, jobs func() []xmlJob) {
		if queue := (xmlQueue{Count: count, Option: option}); wanted {
			if !q.summary {
				queue.Jobs = jobs()
			}
			data.Queues = append(data.Queues, queue)
		}
	}
	add(q.Active != nil, "active", len(q.Active), func() []xmlJob { return mapped(q.Active, r.xmlActiveJob) })
	add(q.Idle != nil, "eligible", len(q.Idle), func() []xmlJob { return mapped(q.Idle, r.xmlWaitingJob) })
	add(q.Blocked != nil, "blocked", len(q.Blocked), func() []xmlJob { return mapped(q.Blocked, r.xmlWaitingJob) })
	add(q.Completed != nil, "completed", len(q.Completed), func() []xmlJob { return mapped(q.Completed, r.xmlCheckedJob) })
	return data
}

func (c *checkedJobs) xml(r *request) *xmlData {
	return &xmlData{Jobs: mapped(c.Jobs, func(j *checkedJob) xmlJob {
		x := r.xmlCheckedJob(j)
		x.Request = &xmlRequest{
			Nodes:    strings.Join(mapped(j.Placement, func(s sched.Slot) string { return s.Node + ":" + whole(s.Held.Cores) }), ","),
			Features: strings.Join(jobFeatures(&sched.Job{Request: j.Request}), ","),
			Tasks:    j.Cores,
		}
		return x
	})}
}
