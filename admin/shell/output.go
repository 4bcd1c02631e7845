package shell

import (
	"io"
	"slices"
	"sync"
	"time"

	"lanai/admin/internal/wire"
)

// flushDelay is too short to see, and long enough to gather many lines.
const flushDelay = 2 * time.Millisecond

// output gathers small writes into few packets, keeping the order between
// standard output and standard error.
type output struct {
	failed func(error)

	mu      sync.Mutex
	pending []byte
	target  *outputStream // where pending goes
	err     error
}

type outputStream struct {
	output *output
	dest   io.Writer
}

func (o *output) stream(dest io.Writer) io.Writer {
	return &outputStream{o, dest}
}

func (s *outputStream) Write(p []byte) (written int, err error) {
	o := s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	for chunk := range slices.Chunk(p, wire.ChunkSize) {
		if o.target != s || len(o.pending)+len(chunk) > wire.ChunkSize {
			o.send()
		}
		if o.err != nil {
			return written, o.err
		}
		if len(o.pending) == 0 {
			time.AfterFunc(flushDelay, o.flush)
		}
		o.target, o.pending = s, append(o.pending, chunk...)
		written += len(chunk)
	}
	return written, nil
}

func (o *output) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.send()
}

func (o *output) send() {
	if len(o.pending) == 0 {
		return
	}
	if _, o.err = o.target.dest.Write(o.pending); o.err != nil {
		o.failed(o.err)
	}
	o.pending = o.pending[:0]
}

// gatedWriter stops passing writes on, even within one, once shut says so.
type gatedWriter struct {
	dest io.Writer
	shut func() bool
}

func (g *gatedWriter) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, wire.ChunkSize) {
		if g.shut() {
			return written, ErrInterrupted
		}
		n, err := g.dest.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
