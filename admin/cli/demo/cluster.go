// Package demo is a made-up GPU cluster with its users, on a stand-in
// pbs_server. A real scheduler runs it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"lanai/conf"
	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched/daemon"
	"lanai/sched/rm"
	"lanai/sched/torque"
)

// The cluster's clock begins some hours ago and leaps to the present, so that
// what is shown has all been decided by the scheduler: jobs of every age,
// finished ones, promises, and idle GPU time. A large cluster makes one leap only.
const (
	warmUpSteps = 6
	warmUpStep  = 40 * time.Minute
)

// Cluster is a running stand-in with a workload.
type Cluster struct {
	dir      string
	config   *conf.Config // all of its paths are in dir
	signer   ssh.Signer
	server   *pbssim.Server
	nodes    int
	gpuNodes []gpuNode
	behind   atomic.Int64 // how far the clock is from the present
	steps    int
	jobs     map[string]*habit
	// random draws the jobs, and noise the GPUs' readings. They are apart so that the
	// number of readings taken does not change the jobs.
	random, noise *rand.Rand
}

// Start builds a cluster of so many nodes. It listens only on loopback, and writes
// only in a folder of its own.
func Start(nodes int) (*Cluster, error) {
	if nodes < DefaultNodes || nodes > MaxNodes {
		return nil, fmt.Errorf("the demo has from %d to %d nodes, not %d", DefaultNodes, MaxNodes, nodes)
	}
	c := &Cluster{nodes: nodes, jobs: map[string]*habit{}, random: rand.New(rand.NewPCG(1, 1)), noise: rand.New(rand.NewPCG(2, 2))}
	c.behind.Store(int64(warmUpSteps/c.stride()) * int64(warmUpStep))
	var err error
	if c.dir, err = makeFolder(); err != nil {
		return nil, err
	}
	if c.server, err = pbssim.Start(pbssim.Options{Name: "demo", Home: filepath.Join(c.dir, "torque"), Now: c.Now}); err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.dir))
	}
	if err = errors.Join(c.build(nodes), c.configure()); err == nil {
		err = errors.Join(c.makeKey(), c.seedHistory(), c.reportGPUs(), c.submit())
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// stride returns how many steps of the workload one leap of the clock takes.
func (c *Cluster) stride() int {
	if c.nodes > QuickNodes {
		return warmUpSteps
	}
	return 1
}

// makeFolder makes the demo's folder. It tries other places after the temporary
// folder, which an empty container lacks.
func makeFolder() (string, error) {
	var errs []error
	for _, parent := range []string{os.TempDir(), "/dev/shm", "."} {
		dir, err := os.MkdirTemp(parent, "lanai-demo-")
		if err == nil {
			return filepath.Abs(dir)
		}
		errs = append(errs, err)
	}
	return "", fmt.Errorf("the demo needs a folder to write in; name one in TMPDIR:\n%w", errors.Join(errs...))
}

func (c *Cluster) configure() (err error) {
	const gpusForEachUser = 8
	c.config, err = conf.Parse(fmt.Appendf(nil, settings, gpusForEachUser*c.nodes/DefaultNodes))
	// These are set as keys, and not as fields, so that they are kept when changeparam builds the configuration anew.
	for _, setting := range [][2]string{
		{"state_dir", filepath.Join(c.dir, "state")},
		{"torque.server", c.server.Addr()},
		{"torque.home", c.server.Config().Home},
		{"admin.listen", "127.0.0.1:0"},
		{"admin.socket", "off"},
		{"admin.admin_keys", filepath.Join(c.dir, "admin.keys")},
		{"admin.operator_keys", filepath.Join(c.dir, "operator.keys")},
		{"admin.viewer_keys", filepath.Join(c.dir, "viewer.keys")},
		{"admin.client_keys", filepath.Join(c.dir, "client.keys")},
	} {
		if err == nil {
			c.config, err = c.config.With(setting[0], setting[1])
		}
	}
	return err
}

// Options says how to run the cluster's scheduler, which then reads nothing of the machine's own.
func (c *Cluster) Options() daemon.Options {
	return daemon.Options{
		Config: c.config, Now: c.Now, Load: func() (*conf.Config, error) { return c.config, nil },
		Log:     slog.New(slog.DiscardHandler),
		Connect: torque.Connector(pbsproto.Config{Auth: pbsproto.AuthNone, User: "root", Hostname: "demo"}),
	}
}

// Now returns the cluster's time.
func (c *Cluster) Now() time.Time { return time.Now().Add(-time.Duration(c.behind.Load())) }

// Close stops the stand-in, and removes the folder.
func (c *Cluster) Close() error { return errors.Join(c.server.Close(), os.RemoveAll(c.dir)) }

// WarmUp has a running scheduler work through the last few hours.
func (c *Cluster) WarmUp(ctx context.Context, d *daemon.Daemon) error {
	err := settle(ctx, d)
	for err == nil && c.steps < warmUpSteps {
		c.steps += c.stride()
		c.behind.Add(-int64(warmUpStep))
		err = errors.Join(c.reportGPUs(), c.submit(), settle(ctx, d))
	}
	if err != nil {
		return err
	}
	// The jobs that have only just started get readings too.
	return errors.Join(c.reportGPUs(), settle(ctx, d))
}

// settle returns once the scheduler has started all that it can.
func settle(ctx context.Context, d *daemon.Daemon) error {
	for {
		if err := d.Refresh(ctx); err != nil {
			return err
		}
		v := d.View()
		if len(v.Plan.Starts) == 0 && !slices.ContainsFunc(v.Cluster.Jobs, func(j *rm.Job) bool { return j.Starting }) {
			return nil
		}
	}
}

// Run keeps jobs arriving and GPUs reporting until ctx ends. Call it after WarmUp.
func (c *Cluster) Run(ctx context.Context, d *daemon.Daemon) error {
	every := 3*time.Second + time.Duration(c.nodes)*time.Millisecond
	for tick := time.Tick(every); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if err := errors.Join(c.reportGPUs(), c.submit()); err != nil {
			return err
		}
		_ = d.Refresh(ctx) // a failed read shows as a warning in every command
	}
}
