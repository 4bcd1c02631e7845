package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"lanai/pbsproto/pbslab"
	"lanai/sched"
	"lanai/sched/torque"
)

// policyLab is a scheduler on a real Torque.
type policyLab struct {
	*pbslab.Lab
	t             *testing.T
	d             *Daemon
	dir, settings string
	stop          func()
}

func eachPolicyLab(t *testing.T, nodes []string, settings string, test func(*testing.T, *policyLab)) {
	pbslab.Each(t, pbslab.Options{Nodes: nodes}, func(t *testing.T, l *pbslab.Lab) {
		p := &policyLab{Lab: l, t: t, dir: t.TempDir(), settings: settings, stop: func() {}}
		must(t, os.Symlink(l.Config().Home, filepath.Join(p.dir, "torque")))
		t.Cleanup(func() { p.stop() })
		p.restart()
		test(t, p)
	})
}

func (p *policyLab) restart() {
	p.stop()
	config, err := parseConfig(p.dir, "poll = \"1s\"\n"+p.settings)
	must(p.t, err)
	d, err := Open(p.t.Context(), Options{Config: config, Connect: torque.Connector(p.Config()), Log: slog.New(slog.NewTextHandler(p.t.Output(), nil))})
	must(p.t, err)
	running, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- errors.Join(d.Run(running), d.Close()) }()
	p.d, p.stop = d, sync.OnceFunc(func() { cancel(); must(p.t, <-ended) })
	p.view()
}

// view returns a cycle that has seen all that was done before.
func (p *policyLab) view() *View {
	must(p.t, p.d.Refresh(p.t.Context()))
	return p.d.View()
}

func (p *policyLab) addQueue(name string, settings ...string) {
	p.Qmgr("create queue "+name+" queue_type=execution", "set queue "+name+" enabled=true")
	for _, setting := range settings {
		p.Qmgr("set queue " + name + " " + setting)
	}
}

// cause returns why a job waits, or "" if it starts or has started.
func (p *policyLab) cause(id string) sched.Cause {
	waiting := p.view().Plan.Waiting
	if i := slices.IndexFunc(waiting, func(w sched.Wait) bool { return w.Job.ID == id }); i >= 0 {
		return waiting[i].Reason.Cause
	}
	return ""
}

// run submits a job that must start at once.
func (p *policyLab) run(user, resources string) string {
	id := p.Qsub(user, "sleep 600", "-l", resources)
	if cause := p.cause(id); cause != "" {
		p.t.Fatalf("the job with %s waits: %s", resources, cause)
	}
	p.Eventually(id+" runs", func() bool {
		j := p.view().Cluster.Job(id)
		return j.NativeState == "R" && !j.Starting
	})
	return id
}

func TestNoJobAgesOutOfLineOnRealTorque(t *testing.T) {
	eachPolicyLab(t, []string{"n001 np=8"}, "[user.alice]\nqos = ['normal']", func(t *testing.T, p *policyLab) {
		must(t, p.d.Pause(t.Context(), "root"))
		p.addQueue("stopped", "started=false")
		p.Qmgr("create queue route queue_type=route", "set queue route route_destinations=batch", "set queue route enabled=true")
		first := p.Qsub("alice", "true", "-h")
		const later, earlier = "203501010000", "202001010000"
		ways := []struct {
			park, release []string
			cause         sched.Cause
			id            string
		}{
			{park: []string{"qalter", "-W", "x=ADVRES:nosuch"}, release: []string{"qalter", "-W", "x=NACCESSPOLICY:SHARED"}, cause: sched.NoAccess},
			{park: []string{"qalter", "-l", "qos=nosuch"}, release: []string{"qalter", "-l", "qos=normal"}, cause: sched.NoAccess},
			{park: []string{"qmove", "stopped"}, release: []string{"qmove", "batch"}, cause: sched.QueueStopped},
			{park: []string{"qmove", "route"}, release: []string{"qmove", "batch"}, cause: sched.Routing},
			{park: []string{"qalter", "-a", later}, release: []string{"qalter", "-a", earlier}, cause: sched.NotYet},
			{park: []string{"qhold"}, release: []string{"qrls"}, cause: sched.Held},
			{park: []string{"qalter", "-h", "u"}, release: []string{"qalter", "-h", "n"}, cause: sched.Held},
			{park: []string{"qalter", "-W", "depend=after:" + first}, cause: sched.Dependency},
		}
		began := time.Now()
		for i := range ways {
			w := &ways[i]
			w.id = p.Qsub("alice", "true")
			p.RunAs("alice", append(w.park, w.id)...)
		}
		for _, w := range ways {
			p.Eventually(w.id+" waits with "+string(w.cause), func() bool { return p.cause(w.id) == w.cause })
		}
		// No job can have competed for longer than the steps before and after the pause take.
		const pause, rounding = 6 * time.Second, 2 * time.Second
		time.Sleep(pause)
		p.restart()
		for _, w := range ways {
			if w.release != nil {
				p.RunAs("alice", append(w.release, w.id)...)
			}
		}
		p.Run("qrun", first)
		for _, w := range ways {
			p.Eventually(w.id+" is in line", func() bool { cause := p.cause(w.id); return cause == "" || cause.InLine() })
			if age, most := ageIn(p.view(), w.id), time.Since(began)-pause+rounding; age > most {
				t.Errorf("after %q the job has waited %v, want at most %v", w.park, age, most)
			}
		}
	})
}

func TestAPromiseIsLostWithItsTermsOnRealTorque(t *testing.T) {
	eachPolicyLab(t, []string{"n001 np=8"}, dearTerms, func(t *testing.T, p *policyLab) {
		const whole = "nodes=1:ppn=8,walltime=3600"
		p.addQueue("dear", "started=true")
		p.run("carol", whole)
		for _, way := range []struct{ buy, cheapen []string }{
			{[]string{"-l", "qos=dear"}, []string{"qalter", "-l", "qos=cheap"}},
			{[]string{"-A", "dear"}, []string{"qalter", "-A", "cheap"}},
			{[]string{"-q", "dear"}, []string{"qmove", "batch"}},
		} {
			dear := p.Qsub("alice", "true", append(way.buy, "-l", whole)...)
			next := p.Qsub("bob", "true", "-l", whole)
			if v := p.view(); firstPromise(v) != dear {
				t.Fatalf("with %q the promises are %+v", way.buy, v.Plan.Promises)
			}
			p.RunAs("alice", append(way.cheapen, dear)...)
			if v := p.view(); firstPromise(v) != next {
				t.Errorf("after %q the promises are %+v", way.cheapen, v.Plan.Promises)
			}
			p.Run("qdel", next, dear)
		}
	})
}

func TestAJobBetweenItsSoftAndHardLimitsStartsOnRealTorque(t *testing.T) {
	eachPolicyLab(t, []string{"n001 np=16"}, "[user.alice]\nmax_cores = { soft = 8, hard = 12 }", func(t *testing.T, p *policyLab) {
		p.run("alice", "nodes=1:ppn=4,walltime=1:00:00")
		p.run("alice", "nodes=1:ppn=8,walltime=2:00:00")
		if cause := p.cause(p.Qsub("alice", "true", "-l", "nodes=1,walltime=60")); cause != sched.AtLimit {
			t.Errorf("a job past the hard limit waits with %q", cause)
		}
	})
}

func TestALimitCountsWhatAJobKeepsFromOthersOnRealTorque(t *testing.T) {
	const alone = "nodes=1:gpus=1,naccesspolicy=singlejob,walltime=3600"
	nodes := []string{"n001 np=8 gpus=4", "n002 np=8 gpus=4"}
	eachPolicyLab(t, nodes, "[user.alice]\nmax_gpus = 4", func(t *testing.T, p *policyLab) {
		p.run("alice", alone)
		// Where the lab has only one node, the job could not start anyway, but the limit must say so first.
		if cause := p.cause(p.Qsub("alice", "sleep 600", "-l", alone)); cause != sched.AtLimit {
			t.Errorf("with 4 GPUs tied up, a second such job waits with %q", cause)
		}
	})
}
