package pbsproto_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
)

// cluster is a server under test, real or not. Its first node has 8 cores and 3
// GPUs, and the second, which a real 2.5 lacks, has 8 cores.
type cluster struct {
	*testing.T
	*pbsproto.Client
	config       pbsproto.Config
	version      pbsproto.Version
	nodes        []string
	restart      func()
	failPrologue func(bool)
	killMOM      func(node string)
	wakes        func() <-chan pbsproto.Wake
}

func startSim(t testing.TB, o pbssim.Options) *pbssim.Server {
	t.Helper()
	s, err := pbssim.Start(o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	must(t, s.AddNode(pbssim.Node{Name: "n001", Cores: 8, GPUs: 3, Properties: []string{"gpu"}, Gres: "cuda:1"}))
	must(t, s.AddNode(pbssim.Node{Name: "n002", Cores: 8}))
	return s
}

func newClient(t testing.TB, config pbsproto.Config) *pbsproto.Client {
	c := pbsproto.New(config)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

// pick returns the value for the cluster's version. Torque 5 goes with 4.
func pick[T any](c *cluster, on2, on4, on6 T) T {
	return map[int]T{2: on2, 4: on4, 5: on4, 6: on6}[c.version.Major]
}

// pickFrom5 is pick for what Torque 5 already does as 6 does.
func pickFrom5[T any](c *cluster, on2, on4, from5 T) T {
	if c.version.Major == 5 {
		return from5
	}
	return pick(c, on2, on4, from5)
}

// asked turns "nodes=1:ppn=2" into a resource, and "Hold_Types:=u" into a plain attribute.
func asked(items ...string) pbsproto.Attrs {
	var attrs pbsproto.Attrs
	for _, item := range items {
		name, value, _ := strings.Cut(item, "=")
		if plain, ok := strings.CutSuffix(name, ":"); ok {
			attrs = append(attrs, pbsproto.Set(plain, value))
		} else {
			attrs = append(attrs, pbsproto.SetResource(name, value))
		}
	}
	return attrs
}

func (c *cluster) submitScript(queue, script string, items ...string) string {
	c.Helper()
	id, err := c.Submit(c.Context(), pbsproto.Submission{User: "alice", Queue: queue, Script: script + "\n", Attrs: asked(items...)})
	must(c, err)
	return id
}

func (c *cluster) submit(items ...string) string {
	c.Helper()
	return c.submitScript("", "exec sleep 600", items...)
}

func (c *cluster) on(cores, gpus int) pbsproto.Destination {
	return pbsproto.On(pbsproto.Host{Name: c.nodes[0], Cores: cores, GPUs: gpus})
}

// start runs a job on the first node, and waits until its MOM knows its session.
func (c *cluster) start(id string, cores, gpus int) string {
	c.Helper()
	must(c, c.RunJob(c.Context(), id, c.on(cores, gpus)))
	c.eventually(id+" has a session", func() bool { return c.attr(id, "session_id") != "" })
	return id
}

func (c *cluster) attr(id, name string) string {
	c.Helper()
	name, resource, _ := strings.Cut(name, ".")
	job, err := c.Job(c.Context(), id, name)
	must(c, err)
	return job.Resource(name, resource)
}

// expect checks pairs of an attribute's name and its value, in which NODE is the first node.
func (c *cluster) expect(id string, pairs ...string) {
	c.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got, want := c.attr(id, pairs[i]), strings.ReplaceAll(pairs[i+1], "NODE", c.nodes[0]); got != want {
			c.Errorf("%s of %s is %q, want %q", pairs[i], id, got, want)
		}
	}
}

func (c *cluster) nodeAttr(name string) string {
	c.Helper()
	node, err := c.Node(c.Context(), c.nodes[0])
	must(c, err)
	return node.Get(name)
}

func (c *cluster) await(id, state string) {
	c.Helper()
	c.eventually(id+" is in state "+state, func() bool {
		job, err := c.Job(c.Context(), id, "job_state")
		return err == nil && job.Get("job_state") == state
	})
}

func (c *cluster) eventually(what string, done func() bool) {
	c.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (c *cluster) addQueue(name string, items ...string) {
	c.Helper()
	attrs := pbsproto.Attrs{pbsproto.Set("enabled", "True")}
	for _, item := range items {
		key, value, _ := strings.Cut(item, "=")
		key, resource, _ := strings.Cut(key, ".")
		attrs = append(attrs, pbsproto.Attr{Name: key, Resource: resource, Value: value})
	}
	must(c, c.Manage(c.Context(), pbsproto.CommandCreate, pbsproto.KindQueue, name, attrs...))
}

// drain ends every job, so that the next check finds the nodes free.
func (c *cluster) drain() {
	c.Helper()
	deleted := map[string]time.Time{}
	c.eventually("all jobs have ended", func() bool {
		ids, err := c.SelectJobs(c.Context(), pbsproto.InState("QHWRSE"))
		must(c, err)
		for _, id := range ids {
			if at, ok := deleted[id]; !ok {
				_ = c.DeleteJob(c.Context(), id, "") // it may be ending already
				deleted[id] = time.Now()
			} else if time.Since(at) > 3*time.Second {
				_ = c.PurgeJob(c.Context(), id) // 2.5 can lose a signal to a job that is only starting
			}
		}
		return len(ids) == 0 && c.nodeAttr("jobs") == ""
	})
}
