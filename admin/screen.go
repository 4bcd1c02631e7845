package admin

import (
	"sync"

	"lanai/sched/units"
)

// A view's memory grows with the size that the caller claims.
const (
	maxScreenWidth  = 1000
	maxScreenHeight = 500
	maxTermName     = 64
)

// screen is what is known of the caller's terminal.
type screen struct {
	term    string
	noColor bool

	mu      sync.Mutex
	size    Size
	watcher chan Size
}

// describe must be called before the screen is used in a session.
func (s *screen) describe(term string, noColor bool) {
	s.term = units.Printable(term[:min(len(term), maxTermName)])
	s.noColor = noColor || term == "dumb"
}

// resize never waits: a size that nobody has read is replaced.
func (s *screen) resize(size Size) {
	if size.Width <= 0 || size.Height <= 0 { // as serial lines and ssh -tt from a pipe report
		size = Size{80, 24}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = Size{min(size.Width, maxScreenWidth), min(size.Height, maxScreenHeight)}
	if s.watcher != nil {
		select {
		case <-s.watcher:
		default:
		}
		s.watcher <- s.size
	}
}

// watch gives the size now, and later sizes until unwatch closes the channel.
// There is one watcher at a time.
func (s *screen) watch() (now Size, later <-chan Size, unwatch func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watcher = make(chan Size, 1)
	return s.size, s.watcher, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		close(s.watcher)
		s.watcher = nil
	}
}
