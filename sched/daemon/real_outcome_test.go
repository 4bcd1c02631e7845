package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/dis"
	"lanai/pbsproto/pbslab"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/torque"
)

// labSite is a real Torque and a scheduler.
type labSite struct {
	*pbslab.Lab
	d      *Daemon
	t      *testing.T
	client *pbsproto.Client
	dir    string
	logged lockedBuffer
	stop   func()       // set by up
	drop   atomic.Int64 // the type of the next request that is to be lost with its connection
}

// flakyConn is a connection of the scheduler's, which a test can break.
type flakyConn struct {
	*net.TCPConn
	drop *atomic.Int64
}

func (c flakyConn) Write(request []byte) (int, error) {
	const header = len("+2+2") // the protocol and its version
	if kind := c.drop.Load(); kind != 0 && len(request) > header && bytes.HasPrefix(request[header:], dis.AppendInt(nil, kind)) && c.drop.CompareAndSwap(kind, 0) {
		return len(request), c.Close()
	}
	return c.TCPConn.Write(request)
}

func (s *labSite) flakyConfig() pbsproto.Config {
	config := s.Config()
	dial := config.Dial
	config.Dial = func(ctx context.Context, d *net.Dialer, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, d, network, address)
		if tcp, ok := conn.(*net.TCPConn); ok {
			conn = flakyConn{tcp, &s.drop}
		}
		return conn, err
	}
	return config
}

func eachLabSite(t *testing.T, nodes []string, test func(s *labSite)) {
	pbslab.Each(t, pbslab.Options{Nodes: nodes}, func(t *testing.T, l *pbslab.Lab) {
		s := &labSite{Lab: l, t: t, client: l.Client(), dir: t.TempDir()}
		t.Cleanup(func() {
			s.client.Close()
			if t.Failed() {
				t.Log(s.logged.String())
			}
		})
		must(t, os.Symlink(l.Config().Home, filepath.Join(s.dir, "torque")))
		test(s)
	})
}

func (s *labSite) up(settings string) {
	config, err := parseConfig(s.dir, "poll = \"5s\"\n"+settings)
	must(s.t, err)
	s.d, err = Open(s.t.Context(), Options{Config: config, Connect: torque.Connector(s.flakyConfig()), Log: slog.New(slog.NewTextHandler(&s.logged, nil))})
	must(s.t, err)
	running, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- errors.Join(s.d.Run(running), s.d.Close()) }()
	s.stop = sync.OnceFunc(func() { cancel(); must(s.t, <-ended) })
	s.t.Cleanup(s.stop)
	must(s.t, s.d.Refresh(s.t.Context()))
}

func (s *labSite) systemPrologue(script string) {
	must(s.t, os.Chmod(s.Path(s.WriteFile(pbsproto.DefaultHome+"/mom_priv/prologue", "#!/bin/sh\n"+script+"\n")), 0o500))
}

// count returns how many jobs have that value of an attribute.
func (s *labSite) count(attribute, value string) (n int) {
	must(s.t, s.client.EachJob(s.t.Context(), pbsproto.JobQuery{Attrs: []string{attribute}}, func(o pbsproto.Object) {
		if o.Get(attribute) == value {
			n++
		}
	}))
	return n
}

func (s *labSite) runs(id string) {
	s.t.Helper()
	s.Eventually(id+" runs", func() bool {
		j := s.d.View().Cluster.Job(id)
		return j != nil && j.NativeState == "R" && !j.Starting
	})
}

// staysQueued checks that a plan which knows the jobs leaves them waiting.
func (s *labSite) staysQueued(ids ...string) {
	s.t.Helper()
	must(s.t, s.d.Refresh(s.t.Context()))
	for _, id := range ids {
		if !slices.ContainsFunc(s.d.View().Plan.Waiting, func(w sched.Wait) bool { return w.Job.ID == id }) {
			s.t.Fatalf("%s does not wait", id)
		}
	}
}

func (s *labSite) neverSaid(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if strings.Contains(s.logged.String(), text) {
			s.t.Fatalf("the log says %q", text)
		}
	}
}

func TestRealSlowPrologue(t *testing.T) {
	eachLabSite(t, []string{"n001 np=16"}, func(s *labSite) {
		s.systemPrologue("sleep 2")
		for range 16 {
			s.Qsub("alice", "sleep 600", "-l", "nodes=1")
		}
		s.Qsub("bob", "sleep 600", "-l", "nodes=1:ppn=16")
		began := time.Now()
		s.up("")
		s.Eventually("all 16 are started", func() bool {
			s.neverSaid("start failed", "promise")
			if n := s.d.View().Node(s.Nodes[0]); n.State != sched.NodeUp {
				s.t.Fatalf("the node is %s: %s", n.State, n.Message)
			}
			return s.count("job_state", "R") == 16
		})
		s.t.Logf("all 16 were started in %v", time.Since(began).Round(100*time.Millisecond))
	})
}

func TestRealPromiseOutlastsADroppedStart(t *testing.T) {
	eachLabSite(t, []string{"n001 np=4"}, func(s *labSite) {
		s.up("")
		first := s.Qsub("alice", "sleep 600", "-l", "nodes=1:ppn=4")
		s.runs(first)
		wide := s.Qsub("bob", "sleep 600", "-l", "nodes=1:ppn=4")
		s.staysQueued(wide)
		small := s.Qsub("carol", "sleep 600", "-l", "nodes=1,walltime=36000")
		s.staysQueued(small)
		must(s.t, s.d.SetBoost(s.t.Context(), "root", []string{small}, 1000)...)
		s.drop.Store(int64(pbssim.RunJob))
		s.Run("qdel", first)
		s.Eventually("a second job has started", func() bool { return s.d.View().Counters.Starts > 1 })
		if s.drop.Load() != 0 {
			s.t.Fatal("no start was dropped")
		}
		s.staysQueued(small)
		s.runs(wide)
	})
}

func TestRealClaimOutlastsAFailedCancel(t *testing.T) {
	eachLabSite(t, []string{"n001 np=1"}, func(s *labSite) {
		s.up(preempting("suspend"))
		victim := s.Qsub("bob", "sleep 600", "-l", "nodes=1")
		s.runs(victim)
		urgent := s.Qsub("alice", "sleep 600", "-l", "nodes=1,walltime=600")
		s.runs(urgent)
		s.drop.Store(int64(pbssim.DeleteJob))
		if s.d.Cancel(s.t.Context(), "root", []string{victim})[0] == nil {
			s.t.Fatal("a request that was dropped has cancelled the job")
		}
		if !s.d.View().Job(victim).Resume {
			s.t.Fatal("the job has lost its claim")
		}
		s.Run("qdel", urgent)
		s.runs(victim)
	})
}

func TestRealBadPrologueOfAnArray(t *testing.T) {
	eachLabSite(t, []string{"n001 np=2", "n002 np=2"}, func(s *labSite) {
		s.RunAs("alice", "sh", "-c", "echo true >/home/alice/plain")
		s.Qsub("alice", "true", "-t", "1-300", "-l", "prologue=/home/alice/plain")
		s.up("")
		s.Eventually("a start has failed", func() bool { return s.d.View().Counters.FailedStarts > 0 })
		s.runs(s.Qsub("bob", "sleep 600", "-l", "nodes=1"))
		s.neverSaid("node backed off")
		s.runs(s.Qsub("alice", "sleep 600", "-l", "nodes=1"))
		s.neverSaid("node backed off")
	})
}

func TestRealPreemptorWithABadPrologue(t *testing.T) {
	eachLabSite(t, []string{"n001 np=1", "n002 np=1", "n003 np=1"}, func(s *labSite) {
		for range 6 {
			s.Qsub("bob", "sleep 600", "-l", "nodes=1")
		}
		s.up(preempting("cancel"))
		s.Eventually("the nodes are full", func() bool { return int(s.d.View().Counters.Starts) == len(s.Nodes) })
		s.RunAs("alice", "sh", "-c", "echo true >/home/alice/plain")
		id := s.Qsub("alice", "true", "-l", "nodes=1,prologue=/home/alice/plain")
		s.Eventually("it has failed, and may be tried again on nodes that are full", func() bool {
			v := s.d.View()
			if v.Counters.Preemptions > 1 {
				s.t.Fatal("a second job was cancelled for it")
			}
			j := v.Job(id)
			return v.Counters.FailedStarts > 0 && j.State == sched.Waiting && j.Blocked.Cause == "" && s.count("job_state", "R") == len(s.Nodes)
		})
		s.staysQueued(id)
		if victims := s.d.View().Counters.Preemptions; victims != 1 {
			s.t.Errorf("%d jobs were cancelled for it", victims)
		}
	})
}

func TestRealNodeThatEndsJobs(t *testing.T) {
	eachLabSite(t, []string{"n001 np=8", "n002 np=8"}, func(s *labSite) {
		s.systemPrologue(fmt.Sprintf(`! head -n 1 "%s/aux/$1"* | grep -q '^%s'`, pbsproto.DefaultHome, s.Nodes[0]))
		s.Qmgr("set server keep_completed = 600")
		for i := range 60 {
			s.Qsub([]string{"alice", "carol"}[i%2], "true", "-l", "nodes=1")
		}
		s.up(firstFit)
		s.Eventually("the node is closed, and the other has run what it can", func() bool {
			if died := s.count("exit_status", "-2"); died > 20 {
				s.t.Fatalf("%d jobs have died", died)
			}
			return strings.Contains(s.logged.String(), `"node backed off" node=`+s.Nodes[0]) && (len(s.Nodes) == 1 || s.count("job_state", "C") == 60)
		})
		s.t.Logf("%d of 60 jobs died", s.count("exit_status", "-2"))
	})
}

func TestRealExclusiveOnUse(t *testing.T) {
	eachLabSite(t, []string{"n001 np=4", "n002 np=4"}, func(s *labSite) {
		if s.Version.Major < 4 {
			s.t.Skip("this version has no job_exclusive_on_use")
		}
		s.Qmgr("set server job_exclusive_on_use = true")
		var ids []string
		for range 3 {
			ids = append(ids, s.Qsub("alice", "sleep 600", "-l", "nodes=1"))
		}
		s.up("")
		s.runs(ids[0])
		s.runs(ids[1])
		s.staysQueued(ids[2])
		s.Run("qdel", ids[0])
		s.runs(ids[2])
		s.neverSaid("start failed")
	})
}

func TestRealACLAndTTL(t *testing.T) {
	eachLabSite(t, []string{"n001 np=4", "n002 np=4"}, func(s *labSite) {
		if s.Version.Major < 5 {
			s.t.Skip("this version has no acl or TTL on nodes")
		}
		s.Qmgr(`set node n001 acl = "user==bob:carol"`, "set node n002 TTL = "+time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
		kept := []string{s.Qsub("alice", "sleep 600", "-l", "nodes=n001"), s.Qsub("alice", "sleep 600", "-l", "nodes=n002,walltime=7200")}
		s.up("")
		s.runs(s.Qsub("carol", "sleep 600", "-l", "nodes=n001"))
		s.runs(s.Qsub("alice", "sleep 600", "-l", "nodes=n002,walltime=600"))
		s.staysQueued(kept...)
	})
}

func TestRealCapsOfTheServer(t *testing.T) {
	eachLabSite(t, []string{"n001 np=12"}, func(s *labSite) {
		s.Qmgr("set server max_user_run = 1")
		for range 12 {
			s.Qsub("alice", "sleep 0.2", "-l", "nodes=1")
		}
		s.up("")
		s.Eventually("all have run, one at a time", func() bool {
			for _, w := range s.d.View().Plan.Waiting {
				if w.Reason.Cause == sched.StartFailed {
					s.t.Fatalf("job %s is backed off: %s", w.Job.ID, w.Reason.Text)
				}
			}
			if running := s.count("job_state", "R"); running > 1 {
				s.t.Fatalf("%d jobs run", running)
			}
			return s.d.View().Counters.Starts == 12
		})
	})
}

func TestRealTimeSharedNode(t *testing.T) {
	eachLabSite(t, nil, func(s *labSite) {
		if s.Version.Major >= 4 {
			s.t.Skip("this version has no time-shared nodes")
		}
		s.StopServer()
		s.WriteFile(pbsproto.DefaultHome+"/server_priv/nodes", "head:ts np=8\n")
		s.StartServer()
		id := s.Qsub("alice", "sleep 600")
		s.up("")
		s.Eventually("the node says why it takes no jobs", func() bool {
			s.neverSaid("start failed")
			return strings.Contains(s.d.View().Node("head").Message, "time-shared")
		})
		s.staysQueued(id)
	})
}
