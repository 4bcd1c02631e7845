package torque

import (
	"maps"
	"strings"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/accounting"
)

// loggedExits says how started jobs ended, where the server keeps no completed jobs
// and only the accounting log can tell. Any user can forge a record there, but nobody
// can keep the true one out. So an exit status counts only if nothing contests it.
type loggedExits map[string]loggedExit

type loggedExit struct {
	status            int64
	logged, contested bool
}

// expect begins to look out for the end of a job that is being started.
func (x loggedExits) expect(id string) { x[id] = loggedExit{} }

// note takes in one record of the log.
func (x loggedExits) note(r accounting.Record) {
	if r.Irregular {
		// A user's text can make the true record pass for a part of a broken one.
		for id := range x {
			if strings.Contains(r.Fields, ";"+id+";") {
				x[id] = loggedExit{contested: true}
			}
		}
	}
	if exit, expected := x[r.Job]; expected && r.Kind == accounting.Ended {
		status := r.Run(nil).ExitStatus
		x[r.Job] = loggedExit{status: status, logged: true, contested: exit.contested || r.Irregular || exit.logged && exit.status != status}
	}
}

// settled returns the results of a read, with what the log has said of the jobs that
// vanished. The log must have been read after the server was.
func (x loggedExits) settled(c *Cluster) []rm.Result {
	results := make([]rm.Result, len(c.Settled))
	for i, r := range c.Settled {
		if exit := x[r.Job.ID]; r.Outcome == rm.Vanished && exit.logged && !exit.contested && c.Job(r.Job.ID) == nil {
			r = endedWith(r, exit.status)
		}
		results[i] = r
	}
	maps.DeleteFunc(x, func(id string, _ loggedExit) bool {
		j := c.Job(id)
		return j == nil || j.Finished || j.Begun && !j.Starting && j.State == sched.Running
	})
	return results
}
