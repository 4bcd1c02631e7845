// Package wire holds the batch protocol's numbers, which the client and the
// stand-in server share.
package wire

// Batch is the first number of every message.
const Batch = 2

// Request is the type of a request.
type Request int64

// The requests, named as in Torque.
const (
	QueueJob      Request = 1
	JobScript     Request = 3
	ReadyToCommit Request = 4
	Commit        Request = 5
	DeleteJob     Request = 6
	HoldJob       Request = 7
	LocateJob     Request = 8
	Manager       Request = 9
	ModifyJob     Request = 11
	ReleaseJob    Request = 13
	RerunJob      Request = 14
	RunJob        Request = 15
	SelectJobs    Request = 16
	SignalJob     Request = 18
	StatusJob     Request = 19
	StatusQueue   Request = 20
	StatusServer  Request = 21
	AsyrunJob     Request = 23
	ResourceQuery Request = 24
	AsyModifyJob  Request = 28
	QueueJob2     Request = 29
	JobScript2    Request = 31
	AuthenUser    Request = 49
	SelStat       Request = 51
	StatusNode    Request = 58
	Disconnect    Request = 59
	AltAuthenUser Request = 61
	SelStatAttr   Request = 64
)

// Changes reports whether the request can change anything in the server.
// Whatever is not known to be harmless counts as a change.
func (r Request) Changes() bool {
	switch r {
	case StatusServer, StatusQueue, StatusNode, StatusJob, SelectJobs, SelStat, SelStatAttr,
		ResourceQuery, LocateJob, AuthenUser, AltAuthenUser, Disconnect:
		return false
	}
	return true
}

// Choice says what a reply carries.
type Choice int64

// The kinds of reply.
const (
	ReplyNone Choice = iota + 1
	ReplyQueued
	ReplyReady
	ReplyCommitted
	ReplySelected
	ReplyStatus
	ReplyText
	ReplyLocated
	ReplyAvailable
)

// Words that a request's extension may carry.
const (
	SummarizeArrays = "summarize_arrays"
	ExecQueueOnly   = "exec_queue_only"
	Purge           = "delpurge=1"
)
