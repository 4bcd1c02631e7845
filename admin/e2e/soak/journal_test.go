package soak

import (
	"fmt"
	"io"
	"sync"
)

// journal is the story of a run: what users and nodes did, what the server showed,
// and what lanai logged. It is there to explain a finding.
type journal struct {
	mu   sync.Mutex
	out  io.Writer
	step int
	now  func() seconds
}

func (j *journal) note(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintf(j.out, "%d %d %s\n", j.step, j.now(), fmt.Sprintf(format, args...))
}

func (j *journal) begin(step int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.step = step
}

// noteChanges notes the jobs that the latest observation shows changed, and the promises.
func (j *journal) noteChanges(h *history) {
	for _, r := range h.order {
		if !r.gone && (r.state != r.previous.state || r.starts != r.previous.starts || r.request != r.previous.request) {
			j.note("server: %+v", *r.job)
		}
	}
	if h.claims != nil && len(h.claims.promises) > 0 {
		j.note("promises: %v", h.claims.promises)
	}
}
