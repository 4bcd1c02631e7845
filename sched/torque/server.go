package torque

import (
	"strings"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
)

// holdsBeyondSlotLimits reports whether the server itself holds the elements that an array's slot limit has no room for.
func holdsBeyondSlotLimits(server pbsproto.Object) bool {
	return !strings.EqualFold(server.Get("moab_array_compatible"), "false")
}

func readServer(o pbsproto.Object) Server {
	return Server{
		RMServer: rm.Server{
			Name: o.Name, Version: o.Get("pbs_version"), DefaultQueue: o.Get("default_queue"),
			QueryOtherJobs: truth(o.Get("query_other_jobs")), Caps: readCaps(o),
		},
		Scheduling: truth(o.Get("scheduling")), ExclusiveOnUse: truth(o.Get("job_exclusive_on_use")),
	}
}

func readCaps(o pbsproto.Object) sched.Caps {
	return sched.Caps{
		MaxRunning: bound(o.Get("max_running")), MaxUserRunning: bound(o.Get("max_user_run")), MaxGroupRunning: bound(o.Get("max_group_run")),
	}
}

func bound(text string) sched.Bound {
	if text == "" || number(text) < 0 {
		return sched.Bound{}
	}
	return sched.Limit(number(text))
}
