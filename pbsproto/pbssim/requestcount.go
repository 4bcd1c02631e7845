package pbssim

import (
	"maps"

	"lanai/pbsproto/internal/wire"
)

// Request is a type of request.
type Request = wire.Request

// The requests that a test is likely to count or disturb.
const (
	AnyRequest   Request = 0
	StatusServer         = wire.StatusServer
	StatusQueue          = wire.StatusQueue
	StatusNode           = wire.StatusNode
	StatusJob            = wire.StatusJob
	SelectJobs           = wire.SelectJobs
	SelStat              = wire.SelStat
	SelStatAttr          = wire.SelStatAttr
	RunJob               = wire.RunJob
	AsyrunJob            = wire.AsyrunJob
	ModifyJob            = wire.ModifyJob
	DeleteJob            = wire.DeleteJob
	RerunJob             = wire.RerunJob
	SignalJob            = wire.SignalJob
)

// Requests returns how many requests of each type have arrived.
func (s *Server) Requests() map[Request]int {
	defer s.lock()()
	return maps.Clone(s.requests)
}

// Changes returns how many requests have arrived that could change something.
func (s *Server) Changes() int {
	total := 0
	for kind, count := range s.Requests() {
		if kind.Changes() {
			total += count
		}
	}
	return total
}
