package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/store"
	"lanai/sched/units"
)

func (c *checkedJobs) text(p *printer) {
	if len(c.Jobs) == 0 {
		p.line("There are no jobs.")
	}
	var brief [][]string
	for _, j := range c.Jobs {
		switch {
		case c.attributes:
			j.attributesText(p)
		case j.brief:
			brief = append(brief, []string{j.ID, j.User, j.State, whole(j.Cores), whole(j.GPUs), j.Limit().String(), j.status(p)})
		default:
			j.text(p, c.verbose)
		}
	}
	if len(brief) > 0 {
		p.table([]string{"JOB", "USER", "STATE", "PROC>", "GPUS>", "WCLIMIT>", " STATUS"}, mapped(brief, indentLast))
	}
}

// status says in a few words how the job fares.
func (j *checkedJob) status(p *printer) string {
	switch f := j.Finished; {
	case f == nil && j.Started == 0:
		return j.Reason.Text
	case f == nil:
		return "on " + describePlacement(j.Placement) + " since " + p.date(j.Started)
	case f.Outcome == store.Completed:
		return fmt.Sprintf("ended %s with exit status %d%s", p.stamp(f.Time), f.ExitStatus, exitMeaning(f.ExitStatus))
	case f.Outcome == neverRan:
		return "was deleted before it started"
	case f.Outcome == store.Requeued:
		return "was requeued " + p.stamp(f.Time) + ", and then left Torque"
	default:
		return "left Torque with no record of its end; last seen " + p.stamp(f.Time)
	}
}

// exitMeaning explains the statuses that come from Torque and not from the script.
func exitMeaning(status int) string {
	const signalBase = 256
	switch {
	case status == -10:
		return " (over its memory limit)"
	case status == -11:
		return " (over its walltime)"
	case status == -12:
		return " (over its CPU time)"
	case status < 0:
		return " (Torque could not run it)"
	case status > signalBase:
		return fmt.Sprintf(" (killed by signal %d)", status-signalBase)
	}
	return ""
}

func (j *checkedJob) flags() string {
	if j.Rerunnable {
		return "RESTARTABLE"
	}
	return none
}

func (j *checkedJob) attributesText(p *printer) {
	value := func(text string) string { return strings.ReplaceAll(word(text), ";", "_") }
	p.line("NAME=%s;STATE=%s;UNAME=%s;GNAME=%s;ACCOUNT=%s;RCLASS=%s;WCLIMIT=%d;QUEUETIME=%d;STARTTIME=%d;TASKS=%d;NODES=%d;RFEATURES=%s;FLAGS=%s;GPUS=%d;",
		j.ID, j.State, value(j.User), value(j.Group), value(j.Account), value(j.Queue), j.Walltime, j.Submitted, j.Started, j.Cores,
		cmp.Or(int64(len(j.Placement)), j.Request.Hostcount()), value(bracketed(jobFeatures(&sched.Job{Request: j.Request}))), j.flags(), j.GPUs)
}

func (j *checkedJob) text(p *printer, verbose bool) {
	p.blank()
	if verbose {
		p.tinted(bold, "checking job %s (RM job '%s')", j.ID, j.FullID)
	} else {
		p.tinted(bold, "checking job %s", j.ID)
	}
	p.blank()
	p.line("State: %s", j.State)
	if f := j.Finished; f != nil && f.Outcome == store.Completed { // parsers want a number here
		p.line("Completion Code: %s  Time: %s", f.code(), p.date(f.Time))
	}
	var account string
	if j.Account != "" {
		account = "  account:" + word(j.Account)
	}
	p.line("Creds:  user:%s  group:%s%s  class:%s  qos:%s", word(j.User), word(j.Group), account, word(j.Queue), cmp.Or(j.QOS, "DEFAULT"))
	p.line("WallTime: %s of %s", j.Ran, j.Limit())
	p.line("SubmitTime: %s", p.date(j.Submitted))
	p.line("  (Time Queued  Total: %s  Eligible: %s)", j.Queued, j.Eligible)
	p.blank()
	if j.Started != 0 {
		p.line("StartTime: %s", p.date(j.Started))
	}
	p.line("Total Tasks: %d", j.Cores)
	if j.GPUs > 0 {
		p.line("Total GPUs: %d", j.GPUs)
	}
	p.blank()
	j.requestText(p)
	if len(j.Placement) > 0 {
		p.line("Allocated Nodes:")
		for slots := range slices.Chunk(j.Placement, 4) {
			p.line("%s", bracketed(mapped(slots, func(s sched.Slot) string { return s.Node + ":" + whole(s.Held.Cores) })))
		}
	}
	p.blank()
	p.line("IWD: %s  Executable:  %s", none, none) // parsers take this line for the end of the nodes
	p.line("JobName: %s", j.Name)
	if j.Finished == nil {
		p.line("StartCount: %d", j.StartCount)
	}
	p.line("Flags:       %s", j.flags())
	j.preemptionsText(p)
	j.holdsAndPriorityText(p, verbose)
	j.useText(p)
	if j.Why != nil {
		p.blank()
		j.Why.text(p, verbose)
	}
	p.blank()
}

func (j *checkedJob) requestText(p *printer) {
	for i, part := range j.Request.Parts {
		p.line("Req[%d]  TaskCount: %d  Partition: %s", i, part.Tasks*part.Task.Cores, j.Partition)
		where := units.Count(part.Tasks, "node")
		if part.Packed {
			where = units.Count(part.Tasks, "task") + " on any nodes"
		}
		if part.Host != "" {
			where += " (" + part.Host + ")"
		}
		p.line("Asks for %s, each with %s", where, part.Task)
		if names := slices.Concat(part.Properties, j.Request.Features); len(names) > 0 {
			p.line("Features: %s", bracketed(distinct(names)))
		}
	}
	also := func(label, value string) {
		if value != "" {
			p.line("%s: %s", label, value)
		}
	}
	if len(j.Request.Named) > 0 {
		also("Resources", sched.Resources{Named: j.Request.Named}.String())
	}
	if j.Request.GPUMemory > 0 {
		also("GPU Memory", "at least "+j.Request.GPUMemory.String())
	}
	also("HostList", units.HostRanges(j.Request.Hosts))
	also("Excluded Hosts", units.HostRanges(j.Request.AvoidHosts))
	also("Required Reservation", j.Request.Reservation)
	if j.Request.AnyReservation {
		also("Required Reservation", "any that admits it")
	}
	also("Partitions", strings.Join(j.Request.Partitions, " or "))
	also("NodeAccess", string(j.Request.Access))
	also("Signal", j.Signal)
	for _, note := range j.Notes {
		also("Note", note)
	}
}

func (j *checkedJob) holdsAndPriorityText(p *printer, verbose bool) {
	for _, h := range j.Holds {
		p.line("Holds:    %s (set by %s on %s)", h.Kind, h.By, p.date(h.At))
	}
	if j.Priority != nil {
		p.line("StartPriority:  %s%s", decimal(j.Priority.Total, 0), overrideText(j.Override))
		if verbose {
			j.Priority.termsText(p)
		}
	}
	switch r := j.Reservation; {
	case r == nil:
	case r.Admitted:
		p.line("Reservation %s admits this job.", r.Name)
	default:
		p.line("Reservation %s does not admit this job.", r.Name)
	}
}

func (j *checkedJob) preemptionsText(p *printer) {
	const shown = 5
	earlier := max(len(j.Preempted)-shown, 0)
	if earlier > 0 {
		p.line("Preempted: %s before these", units.Count(earlier, "time"))
	}
	done := map[sched.PreemptMode]string{sched.PreemptRequeue: "requeued", sched.PreemptCancel: "cancelled", sched.PreemptSuspend: "suspended"}
	for _, each := range j.Preempted[earlier:] {
		by := "job " + each.By
		if each.By == daemon.PrivateJob {
			by = "another job"
		}
		p.tinted(yellow, "Preempted: %s by %s (%s)", p.date(each.Time), by, done[each.Mode])
	}
}

func overrideText(o sched.Override) string {
	var text string
	if o.Rank != 0 {
		text += fmt.Sprintf("  SystemPriority:  %d", o.Rank)
	}
	if o.Boost != 0 {
		text += fmt.Sprintf("  Boost:  %+d", o.Boost)
	}
	return text
}

func (j *checkedJob) useText(p *printer) {
	if j.Finished != nil {
		p.blank()
		p.line("The job %s.", j.status(p))
		if u := j.Finished.Used; j.Started != 0 {
			p.line("It used %.2f core-hours and %.2f GPU-hours, and was charged %.2f core-hours.", hours(u.CoreSeconds), hours(u.GPUSeconds), hours(u.Cost))
		}
	}
	if j.CPUTime > 0 || j.MemoryUsed > 0 {
		p.line("Used: CPU time %s (%.0f%% of its cores)  memory %s", j.CPUTime, units.Percent(j.CPUTime, j.Ran*sched.Duration(j.Cores)), j.MemoryUsed)
	}
	if len(j.GPUDevices) > 0 {
		p.blank()
		gpuTable(p, j.GPUDevices)
	}
	if i := j.IdleGPUs; i != nil {
		p.tinted(yellow, "Its GPUs were idle for %.2f of the %.2f GPU-hours measured.", hours(i.IdleSeconds), hours(i.HeldSeconds))
	}
}
