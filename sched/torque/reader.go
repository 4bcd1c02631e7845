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
	"lanai/sched/torque/request"
)

// Options are a Reader's settings. The zero value works.
type Options struct {
	// Home is Torque's server home, where a restart of the server can be seen.
	// Without it, a server that was out of reach is taken to have restarted.
	Home      string
	Now       func() time.Time
	FullEvery time.Duration
}

// Reader keeps a picture of the cluster up to date. Only one goroutine may read.
type Reader struct {
	client  *pbsproto.Client
	options Options
	journal *journal

	forget, ignoreStrays atomic.Bool

	info    pbsproto.Info
	server  pbsproto.Object
	queues  []pbsproto.Object
	life    serverLife
	reached bool // the server has answered since it was last out of reach

	table
	site       *request.Site
	order      []string        // of the nodes
	staleNodes map[string]bool // to be read again
	seed       maphash.Seed

	clock           serverClock
	since           sched.Time // the jobs changed before this are known
	fullAt, usageAt time.Time
	needFull        bool
	publisher
}

// NewReader returns a Reader that asks through client.
func NewReader(client *pbsproto.Client, options Options) *Reader {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.FullEvery = cmp.Or(options.FullEvery, defaultFullEvery)
	return &Reader{
		client: client, options: options, journal: newJournal(), table: newTable(), publisher: newPublisher(),
		site: &request.Site{}, staleNodes: map[string]bool{}, seed: maphash.MakeSeed(), needFull: true,
	}
}

// Forget makes the next read a full one. Any goroutine may call it.
func (r *Reader) Forget() { r.forget.Store(true) }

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

func (r *Reader) read(ctx context.Context, ids []string, thorough bool) (*Cluster, error) {
	standing := r.journal.take()
	r.absorb(standing.news, ids)
	if err := r.observe(ctx, thorough); err != nil {
		r.reached = r.reached && !errors.Is(err, pbsproto.ErrUnreachable)
		return nil, err
	}
	c := r.publish(standing)
	r.journal.publish(c, standing.serial)
	return c, nil
}

func (r *Reader) absorb(n news, ids []string) {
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

func (r *Reader) observe(ctx context.Context, thorough bool) (err error) {
	began := r.options.Now()
	r.needFull = r.forget.Swap(false) || r.needFull
	restarted := r.reached && readServerLife(r.options.Home, r.server).follows(r.life)
	if thorough = thorough || r.needFull || restarted || !r.reached; thorough {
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
	if thorough && began.Sub(r.fullAt).Abs() >= r.options.FullEvery {
		r.needFull = true
	}
	if err := r.readJobs(ctx, thorough); err != nil {
		return fmt.Errorf("read the jobs: %w", err)
	}
	if err := r.rereadNodes(ctx); err != nil {
		return fmt.Errorf("read the nodes: %w", err)
	}
	return nil
}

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
		r.restartedAt = sched.Time(life.began.Unix())
		if unseen {
			r.restartedAt = sched.Time(r.options.Now().Unix())
		}
		for id := range r.jobs {
			r.mark(id, func(j *Job) { j.interrupted = true })
		}
	}
	r.info, r.server, r.reached = info, server, true
	return nil
}

// readServerSettings keeps a limit that was set a moment ago from being passed.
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
		if d := (request.Defaults{Nodes: of("nodes"), CPUs: of("ncpus"), Gres: of("gres")}); d != (request.Defaults{}) {
			defaults[q.Name] = d
		}
	}
	r.needFull = r.needFull || !maps.Equal(defaults, r.defaults)
	r.queues, r.defaults = queues, defaults
	return nil
}

func (r *Reader) readNodes(ctx context.Context) error {
	nodes, err := r.client.Nodes(ctx)
	if err == nil {
		r.putNodes(nodes)
	}
	return err
}

func (r *Reader) putNodes(nodes []pbsproto.Object) {
	site := &request.Site{Hosts: make(map[string]request.Platform, len(nodes))}
	r.order = make([]string, 0, len(nodes))
	for _, o := range nodes {
		s := r.putNode(o)
		if _, repeated := site.Hosts[s.name]; !repeated {
			r.order = append(r.order, s.name)
		}
		site.Hosts[s.name] = s.platform
		site.CountsDisk = site.CountsDisk || s.capacity.Disk > 0
	}
	for name, h := range r.hosts {
		if _, listed := site.Hosts[name]; !listed {
			if h.status, h.node = nil, nil; len(h.jobs) == 0 {
				delete(r.hosts, name)
			}
		}
	}
	if site.CountsDisk != r.site.CountsDisk || !maps.Equal(site.Hosts, r.site.Hosts) {
		r.site, r.needFull = site, true
	}
	clear(r.staleNodes)
	r.allNodesRead = true
}

func (r *Reader) putNode(o pbsproto.Object) *nodeStatus {
	var hash maphash.Hash
	hash.SetSeed(r.seed)
	for _, a := range o.Attrs {
		hash.WriteString(a.Name)
		hash.WriteString(a.Value)
	}
	h := r.host(o.Name)
	if h.readAt = r.options.Now(); h.status == nil || hash.Sum64() != h.digest {
		status := readNodeStatus(o)
		status.inherit(h.status)
		h.status, h.digest = status, hash.Sum64()
		r.changedNodes[status.name] = true
	}
	return h.status
}

// rereadNodes reads the nodes that jobs have left, or that the Driver found changed.
func (r *Reader) rereadNodes(ctx context.Context) error {
	for id := range r.changed {
		if old, now := r.shownJob(id), r.jobs[id]; old != nil && (now == nil || now.State == sched.Waiting || now.State == sched.Suspended) {
			for _, slot := range old.Placement {
				if h := r.hosts[slot.Node]; h != nil && h.status != nil && h.status.slots[id] > 0 {
					r.staleNodes[slot.Node] = true
				}
			}
		}
	}
	for name := range r.haunted {
		r.staleNodes[name] = true
	}
	if len(r.staleNodes) > max(fewRequests, len(r.order)/8) {
		return r.readNodes(ctx)
	}
	for name := range r.staleNodes {
		o, err := r.client.Node(ctx, name)
		if errors.Is(err, pbsproto.CodeUnknownNode) || errors.Is(err, pbsproto.ErrUnsafe) {
			return r.readNodes(ctx)
		}
		if err != nil {
			return err
		}
		r.putNode(o)
		delete(r.staleNodes, name)
	}
	return nil
}
