package torque

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// Options are a Reader's settings. The zero value works.
type Options struct {
	Memos rm.Memos // from the Clusters of earlier Readers
	// Home is Torque's server home, where a restart of the server can be seen.
	// Without it, a server that was out of reach is taken to have restarted.
	Home         string
	Now          func() time.Time
	FullEvery    time.Duration
	Placeholders Placeholders
}

// Reader keeps a picture of the cluster up to date. Only one goroutine may read.
type Reader struct {
	client  *pbsproto.Client
	options Options
	shared  *driverState

	ignoreStrays  atomic.Bool
	requestPolicy atomic.Pointer[sched.RequestPolicy]

	info    pbsproto.Info
	server  pbsproto.Object
	queues  []pbsproto.Object
	life    serverLife
	reached bool // the server has answered since it was last out of reach

	jobTable
	site       *request.Site
	order      []string // of the nodes
	boards     boardTable
	staleNodes map[string]bool // to be read again
	seed       maphash.Seed

	clock           serverClock
	since           sched.Time // the jobs changed before this are known
	fullAt, usageAt time.Time
	needFull        bool
	assembler
}

// NewReader returns a Reader that asks through client.
func NewReader(client *pbsproto.Client, options Options) *Reader {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.FullEvery = cmp.Or(options.FullEvery, defaultFullEvery)
	return &Reader{
		client: client, options: options, shared: newDriverState(), jobTable: newJobTable(), assembler: newAssembler(),
		site: &request.Site{}, staleNodes: map[string]bool{}, seed: maphash.MakeSeed(), needFull: true,
	}
}

// AvoidStrays says whether a free GPU on which some process runs is kept from
// jobs, as it is by default. Any goroutine may call it.
func (r *Reader) AvoidStrays(avoid bool) { r.ignoreStrays.Store(!avoid) }

// Read returns the cluster as it is now. It reads every node, and the jobs that
// have changed. After an error nothing is lost, and the next call makes up for it.
func (r *Reader) Read(ctx context.Context) (*Cluster, error) { return r.read(ctx, nil, true) }

// Refresh is a quicker Read for a caller that knows which jobs have changed. It reads
// those, any that were unsettled or that the Driver acted on, the nodes that
// they have left, the queues and the server's settings. Where that would not be enough, it does a Read.
func (r *Reader) Refresh(ctx context.Context, ids []string) (*Cluster, error) {
	return r.read(ctx, ids, false)
}

func (r *Reader) read(ctx context.Context, ids []string, whole bool) (*Cluster, error) {
	before := r.shared.take()
	r.markDirty(before.dirtySet, ids)
	if err := r.observe(ctx, whole); err != nil {
		r.reached = r.reached && !errors.Is(err, pbsproto.ErrUnreachable)
		return nil, err
	}
	c := r.assemble(before, whole)
	r.shared.publish(c, before.serial)
	return c, nil
}

// markDirty notes what must be read again: the given jobs, those that are unsettled, and
// what the Driver has changed.
func (r *Reader) markDirty(n dirtySet, ids []string) {
	for _, id := range slices.Concat(ids, n.jobs, slices.Collect(maps.Keys(r.unsettled))) {
		r.wanted[id] = true
	}
	for _, name := range n.arrays {
		r.dirtyArrays[name] = true
	}
	for _, name := range n.nodes {
		r.staleNodes[name] = true
	}
	for _, id := range n.disputed {
		r.mark(id, func(j *Job) { j.disputed = true })
	}
	for _, id := range n.bound {
		r.bound[id], r.wanted[id] = true, true
	}
}

// observe reads all that is due. Unless whole is set, that leaves out the nodes and jobs
// that are not known to have changed.
func (r *Reader) observe(ctx context.Context, whole bool) (err error) {
	began := r.options.Now()
	r.adoptRequestPolicy()
	restarted := r.reached && readServerLife(r.options.Home, r.server).follows(r.life)
	if whole = whole || r.needFull || restarted || !r.reached; whole {
		if err := r.readServer(ctx); err != nil {
			return fmt.Errorf("read the server: %w", err)
		}
		// Nodes come before jobs, since what a request means depends on them.
		if err := r.readNodes(ctx); err != nil {
			return fmt.Errorf("read the nodes: %w", err)
		}
	} else if err := r.readServerSettings(ctx); err != nil {
		return fmt.Errorf("read the server: %w", err)
	}
	if err := r.readQueues(ctx); err != nil {
		return fmt.Errorf("read the queues: %w", err)
	}
	if whole && began.Sub(r.fullAt).Abs() >= r.options.FullEvery {
		r.needFull = true
	}
	if err := r.readJobs(ctx, whole); err != nil {
		return fmt.Errorf("read the jobs: %w", err)
	}
	if err := r.rereadNodes(ctx); err != nil {
		return fmt.Errorf("read the nodes: %w", err)
	}
	return nil
}

// readServer reads the server's settings, checks lanai's rights, and notices a restart.
// In most releases a restart makes the server forget which GPUs are in use.
func (r *Reader) readServer(ctx context.Context) error {
	server, err := r.client.Server(ctx)
	if err != nil {
		return err
	}
	info, err := r.client.Connect(ctx)
	if err != nil {
		return err
	}
	if !mayBeManager(info, server) {
		return notManager(info)
	}
	life := readServerLife(r.options.Home, server)
	if life.began.IsZero() && r.reached {
		life = r.life
	}
	unseen := life.began.IsZero() && !r.reached
	if first := r.info.Address == ""; first || unseen || life.follows(r.life) || info.Address != r.info.Address {
		r.life, r.needFull = life, r.needFull || unseen || life.pid != r.life.pid
		r.restartedAt, r.boards.answers = sched.Time(life.began.Unix()), nil
		if unseen {
			r.restartedAt = sched.Time(r.options.Now().Unix())
		}
		if !unseen {
			r.shared.update(func() { clear(r.shared.lost) })
		}
		for id := range r.jobs {
			r.mark(id, func(j *Job) { j.interrupted = true })
		}
	}
	r.info, r.server, r.reached = info, server, true
	return nil
}

// readServerSettings is the part of readServer that every read needs, so that a limit that
// was set a moment ago is not exceeded.
func (r *Reader) readServerSettings(ctx context.Context) error {
	server, err := r.client.Server(ctx)
	if err == nil {
		r.server = server
	}
	return err
}

func (r *Reader) readQueues(ctx context.Context) error {
	queues, err := r.client.Queues(ctx)
	if err != nil {
		return err
	}
	defaults := map[string]request.Defaults{}
	for _, q := range queues {
		of := func(resource string) string { return inheritedDefault(q, r.server, resource) }
		if d := (request.Defaults{Nodes: of("nodes"), CPUs: of("ncpus"), Gres: of("gres"), Most: readMaximums(q, r.server)}); d != (request.Defaults{}) {
			defaults[q.Name] = d
		}
	}
	r.needFull = r.needFull || !maps.Equal(defaults, r.defaults)
	r.queues, r.defaults = queues, defaults
	return nil
}
