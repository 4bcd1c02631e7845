package sched

// Snapshot is everything that the core knows of the cluster at one moment.
type Snapshot struct {
	Now          Time
	Nodes        []*Node
	Queues       []*Queue
	Caps         Caps           // the server's own
	Jobs         []*Job         // waiting and running; their order breaks ties in priority and age
	Reservations []*Reservation // one-off; the standing ones are in the Policy
	Promises     []Promise      // from the last plan's Carried
	Usage        *Ledger        // nil for none
}

// Queue is an execution queue, as Torque has it.
type Queue struct {
	Name       string   `json:"name"`
	Stopped    bool     `json:"stopped,omitempty"`
	Priority   int64    `json:"priority,omitempty"`   // counts unless the policy gives one
	Properties []string `json:"properties,omitempty"` // its nodes have all of these
	Hosts      []string `json:"hosts,omitempty"`      // if any, its nodes are among these
	Caps
}

// Caps are the limits on running jobs that Torque keeps for its server and for
// each queue, and leaves to the scheduler to enforce.
type Caps struct {
	MaxRunning      Bound `json:"max_running,omitzero"`
	MaxUserRunning  Bound `json:"max_user_running,omitzero"`
	MaxGroupRunning Bound `json:"max_group_running,omitzero"`
}

// Promise is the latest time at which a waiting job will start, and the
// resources that are kept for it then.
type Promise struct {
	Job       string    `json:"job"`
	Start     Time      `json:"start"`
	Placement Placement `json:"placement"`
	// Request fingerprints what was asked for: a job that is altered loses its promise.
	Request uint64 `json:"request,string"`
	// Owner is the credentials that it was won under: a job that changes them loses it
	// too. It is zero in a promise that was stored without them.
	Owner Owner `json:"owner,omitzero"`
	// GiveUp is set on the provisional promise of a preemptible job. It is dropped if
	// preemptors push it back to later than this.
	GiveUp Time `json:"give_up,omitempty"`
	// AtLimit marks a promise to a job that was waiting at a limit. It does not count towards the depth.
	AtLimit bool `json:"at_limit,omitempty"`
}
