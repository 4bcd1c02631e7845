// Package pbssim is a stand-in pbs_server, for demonstrations, tests and
// benchmarks. It speaks the batch protocol on a loopback port, needs no root,
// and runs no scripts: a job only takes its place on the nodes for a while.
//
// It refuses what Torque 2.5, 4.2 or 6.1 refuses and allows what that version
// allows, mistakes included. Where the real server would crash, leak resources
// or give one GPU to two jobs, it also records a Hazard.
//
// It is simpler than Torque in a few ways. It accepts a job that no node could
// run, checks no queue's access lists or bounds on sizes, never chooses nodes
// itself, and ends a job at once, with no exiting state.
package pbssim

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"lanai/pbsproto"
)

// Versions lists one release of each family that the stand-in can imitate. It takes the others too.
func Versions() []string { return []string{"6.1.3", "4.2.10", "2.5.13"} }

// Trust says whom the server believes.
type Trust int

const (
	// TrustEveryone makes every connection a manager's, like a server built
	// with privileged ports disabled.
	TrustEveryone Trust = iota
	// TrustNames believes the name in each request, and grants that user's rights.
	TrustNames
	// TrustPrivilegedPorts is Torque's usual rule: a privileged port, or being vouched for from one.
	TrustPrivilegedPorts
)

// Options describes a server. The zero value is Torque 6.1 on a free port, with
// the queue batch, which has no default walltime, and no nodes.
type Options struct {
	Version string // such as "4.2.10"
	// VersionText, if set, is shown in place of Version, as a build from git shows "master".
	VersionText string
	Name        string // ends each job id; the default is "head"
	Listen      string // the default is a free port on 127.0.0.1
	// Home, if set, gets a server_name file that points here, a lock file, and the accounting log.
	Home string
	// WakeAddr, if set, is where the scheduler listens for wake-ups.
	WakeAddr string
	Trust    Trust
	// Cgroups makes it a 6.x that is built with cgroups and NVML.
	Cgroups bool
	// Now replaces the clock. See also Server.Advance.
	Now func() time.Time
}

// Server is a running stand-in. Its methods are safe for concurrent use.
type Server struct {
	options  Options
	version  pbsproto.Version
	listener net.Listener
	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
	wakes    chan pbsproto.Wake
	rearm    chan struct{} // tells the timer that the earliest event has changed
	oneByOne sync.Mutex    // held during a request on 2.5, which has a single thread

	mu       sync.Mutex // take it with lock
	now      time.Time
	offset   time.Duration
	events   eventHeap
	attrs    pbsproto.Attrs
	queues   []*queue
	nodes    []*node
	byName   map[string]*node
	jobs     map[string]*job
	order    []*job // by age; holds purged jobs until it is compacted
	lastSeq  int
	lastRank int
	sessions map[*session]struct{}
	faults   faults
	hazards  []Hazard
	requests map[Request]int
	log      accountingLog
}

// Start starts a server.
func Start(o Options) (*Server, error) {
	o.Version, o.Name = cmp.Or(o.Version, Versions()[0]), cmp.Or(o.Name, "head")
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Server{
		options: o, version: pbsproto.ParseVersion(o.Version),
		wakes: make(chan pbsproto.Wake, 1), rearm: make(chan struct{}, 1),
		byName: map[string]*node{}, jobs: map[string]*job{},
		sessions: map[*session]struct{}{}, requests: map[Request]int{},
		queues: []*queue{newQueue("batch")},
		attrs: pbsproto.Attrs{
			pbsproto.Set("scheduling", "True"), pbsproto.Set("default_queue", "batch"),
			pbsproto.Set("query_other_jobs", "True"), pbsproto.Set("keep_completed", "300"),
			pbsproto.Set("managers", "root@"+o.Name), pbsproto.Set("operators", "root@"+o.Name),
		},
	}
	if s.version.Major < 2 {
		return nil, fmt.Errorf("%q is not a version of Torque; try one of %v", o.Version, Versions())
	}
	s.version.Text = cmp.Or(o.VersionText, o.Version)
	var err error
	if s.listener, err = net.Listen("tcp4", cmp.Or(o.Listen, "127.0.0.1:0")); err != nil {
		return nil, err
	}
	if err := s.writeHome(); err != nil {
		_ = s.listener.Close()
		return nil, err
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.workers.Go(s.accept)
	s.workers.Go(s.keepTime)
	s.workers.Go(s.sendWakes)
	return s, nil
}

// Close stops the server. It returns the first failure to write the accounting log, if any.
func (s *Server) Close() error {
	s.stop()
	_ = s.listener.Close()
	s.Stop()
	s.workers.Wait()
	defer s.lock()()
	return s.log.close()
}

// Addr returns the server's "host:port".
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Version returns the version being imitated.
func (s *Server) Version() pbsproto.Version { return s.version }

// Config returns the settings with which a client reaches this server, and no other.
func (s *Server) Config() pbsproto.Config {
	return pbsproto.Config{Server: s.Addr(), Home: s.options.Home}
}

// Set changes the server's attributes, such as pbsproto.Set("keep_completed", "0").
func (s *Server) Set(attrs ...pbsproto.Attr) error {
	defer s.lock()()
	return s.setServer(attrs)
}

// lock takes the mutex and brings the cluster up to the present.
func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	s.catchUp()
	return s.unlock
}

func (s *Server) unlock() {
	s.log.flush()
	s.mu.Unlock()
}

// The three families of behaviour. Torque 5 behaves as 4.2 does, except where from5 is asked.
func (s *Server) is2() bool { return s.version.Major < 4 }
func (s *Server) is4() bool { return !s.is2() && !s.is6() }
func (s *Server) is6() bool { return s.version.Major >= 6 }

func (s *Server) from5() bool { return s.version.Major >= 5 }

func refuse(code pbsproto.Code, format string, args ...any) error {
	return &pbsproto.Error{Code: code, Text: fmt.Sprintf(format, args...)}
}
