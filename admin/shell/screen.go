package shell

import (
	"sync"

	"lanai/admin"
	"lanai/sched/units"
)

// A full-screen command's memory grows with the size that the caller reports.
const (
	maxScreenWidth  = 1000
	maxScreenHeight = 500
	maxTermName     = 64
)

// Screen is what is known of the caller's terminal.
type Screen struct {
	term    string
	noColor bool

	mu      sync.Mutex
	size    admin.Size
	watcher chan admin.Size
}

// Describe records the terminal's TERM and NO_COLOR. Call it before the session begins.
func (s *Screen) Describe(term string, noColor bool) {
	s.term = units.Printable(term[:min(len(term), maxTermName)])
	s.noColor = noColor || term == "dumb"
}

// Resize records the terminal's size. It never waits: a size that nobody has read is replaced.
func (s *Screen) Resize(size admin.Size) {
	if size.Width <= 0 || size.Height <= 0 { // as serial lines and ssh -tt from a pipe report
		size = admin.Size{Width: 80, Height: 24}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = admin.Size{Width: min(size.Width, maxScreenWidth), Height: min(size.Height, maxScreenHeight)}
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
func (s *Screen) watch() (now admin.Size, later <-chan admin.Size, unwatch func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watcher = make(chan admin.Size, 1)
	return s.size, s.watcher, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		close(s.watcher)
		s.watcher = nil
	}
}
