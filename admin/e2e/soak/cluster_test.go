package soak

import "lanai/pbsproto"

// seconds is a length of time, or a time since the epoch.
type seconds = int64

// cluster is a Torque server with its nodes, either the stand-in or a real one.
// The server may refuse any user's command, which is no failure of the test.
type cluster interface {
	config() pbsproto.Config
	pace() pace
	now() seconds
	// pass lets one step of time go by.
	pass()

	submit(s submission) (id string, err error)
	alter(j *job, change pbsproto.Attr) error
	move(j *job, queue string) error
	command(j *job, c command) error

	// takeSlotRefusals returns the jobs whose start has met their array's slot limit since the last call.
	takeSlotRefusals() []string

	faults() []fault
	setFault(node string, f fault)
}

// pace is how time goes on a cluster.
type pace struct {
	step seconds // every length in the workload is a number of steps
	// blur is how far two honest readings of one event's time may differ. It is
	// zero where the clock stands still while the scheduler works.
	blur seconds
}

// submission is what a user gives to qsub.
type submission struct {
	user, queue, name, account string
	resources                  []string // each as written after -l
	array                      string
	runTime                    seconds
	badPrologue                bool // it names a prologue that cannot be run
}

// command is one of Torque's commands that take only a job's id.
type command string

const (
	qdel   command = "qdel"
	qhold  command = "qhold"
	qrls   command = "qrls"
	qrerun command = "qrerun"
)

// nodeSpecs are the nodes of both clusters. Torque 2.5 runs only the first.
var nodeSpecs = []struct {
	name        string
	cores, gpus int
}{{"n1", 8, 4}, {"n2", 8, 2}, {"n3", 8, 0}, {"n4", 8, 0}, {"n5", 4, 0}}
