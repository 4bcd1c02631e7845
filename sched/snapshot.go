package sched

// Snapshot is everything that the planner knows of the cluster at one moment.
type Snapshot struct {
	Now          Time
	Nodes        []*Node
	Queues       []*Queue
	Caps         Caps           // the server's own
	Jobs         []*Job         // waiting and running; their order breaks ties in priority and age
	Reservations []*Reservation // one-off; the standing ones are in the Policy
	Promises     []Promise      // from the last plan's Carried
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
