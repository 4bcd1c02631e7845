package pbssim_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
)

// What the stand-in allocations with real servers is checked by pbsproto's conformance suite.

type fixture struct {
	testing.TB
	*pbssim.Server
	client *pbsproto.Client
}

var epoch = time.Date(2027, 1, 2, 23, 59, 0, 0, time.Local)

// start gives a server whose clock stands still, with nodes n1 and n2 of 8 cores and 2 GPUs.
func start(t testing.TB, o pbssim.Options) fixture {
	t.Helper()
	o.Now = func() time.Time { return epoch }
	s, err := pbssim.Start(o)
	f := fixture{TB: t, Server: s}
	f.must(err)
	f.client = pbsproto.New(s.Config())
	t.Cleanup(func() { f.must(errors.Join(f.client.Close(), s.Close())) })
	for _, name := range []string{"n1", "n2"} {
		f.must(s.AddNode(pbssim.Node{Name: name, Cores: 8, GPUs: 2}))
	}
	return f
}

func (f fixture) must(err error) {
	if err != nil {
		f.Helper()
		f.Fatal(err)
	}
}

func (f fixture) submit(j pbssim.Job) string {
	id, err := f.Submit(j)
	f.must(err)
	return id
}

func (f fixture) run(resources, destination string) string {
	f.Helper()
	id := f.submit(pbssim.Job{Resources: resources})
	f.must(f.Run(id, destination))
	return id
}

func (f fixture) expect(id, name, want string) {
	f.Helper()
	if job, _ := f.Job(id); job.Get(name) != want {
		f.Errorf("%s of %s is %q, want %q", name, id, job.Get(name), want)
	}
}

func (f fixture) change(node string, change func(*pbssim.Node)) { f.must(f.UpdateNode(node, change)) }

func TestJobsEndOnTheServersClock(t *testing.T) {
	f := start(t, pbssim.Options{})
	short := f.submit(pbssim.Job{Resources: "walltime=100", RunTime: 10 * time.Second, ExitStatus: 2})
	long := f.submit(pbssim.Job{Resources: "walltime=100"})
	overrun := f.submit(pbssim.Job{Resources: "walltime=100", Overruns: true})
	later := f.submit(pbssim.Job{After: epoch.Add(time.Minute)})
	doomed := f.submit(pbssim.Job{Depend: "afterok:" + short})
	rescue := f.submit(pbssim.Job{Depend: "afternotok:" + short + ",afterany:" + long})
	for _, id := range []string{short, long, overrun} {
		f.must(f.Run(id, "n1"))
	}
	f.Advance(59 * time.Second)
	f.expect(short, "comp_time", fmt.Sprint(epoch.Unix()+10))
	f.expect(short, "exit_status", "2")
	f.expect(doomed, "job_state", "C")
	f.expect(later, "job_state", "W")
	f.expect(rescue, "job_state", "H")
	f.Advance(time.Minute)
	f.expect(long, "exit_status", "-11")
	f.Advance(time.Hour)
	if got := f.JobIDs(""); !slices.Equal(got, []string{overrun, later, rescue}) || len(f.JobIDs("Q")) != 2 {
		t.Errorf("an hour later the jobs are %v", got)
	}
}

func TestLazyArray(t *testing.T) {
	for version, created := range map[string]int{"6.1.3": 300, "4.2.10": 400} {
		f := start(t, pbssim.Options{Version: version})
		array := f.submit(pbssim.Job{Array: "1-400%3", RunTime: time.Second})
		after := f.submit(pbssim.Job{Depend: "afterokarray:" + array})
		if all, eligible := len(f.JobIDs("QH"))-1, len(f.JobIDs("Q")); all != created || eligible != 3 {
			t.Errorf("%s: %d elements, %d eligible", version, all, eligible)
		}
		ran := 0
		for ready := f.JobIDs("Q"); len(ready) > 0 && ready[0] != after; ready = f.JobIDs("Q") {
			for _, id := range ready {
				f.must(f.Run(id, "n1"))
				ran++
			}
			f.Advance(time.Second)
		}
		if f.expect(after, "job_state", "Q"); ran != 400 || len(f.Hazards()) > 0 {
			t.Errorf("%s: %d elements ran, with hazards %v", version, ran, f.Hazards())
		}
	}
}

func TestHazards(t *testing.T) {
	report := func(f fixture, modes ...string) {
		f.change("n1", func(n *pbssim.Node) { n.GPUStatus = pbssim.GPUStatus("Tesla K40m", 11519, modes...) })
	}
	try := func(f fixture, j pbssim.Job, destination string) { _ = f.Run(f.submit(j), destination) }
	for name, each := range map[string]struct {
		want [3]pbssim.HazardKind // on 6.1, 4.2 and 2.5
		do   func(f fixture)
	}{
		"GPUs without neednodes": {[3]pbssim.HazardKind{2: pbssim.HazardCrash}, func(f fixture) { try(f, pbssim.Job{}, "n1:gpus=1") }},
		"a host twice":           {[3]pbssim.HazardKind{0: pbssim.HazardStuckJob}, func(f fixture) { try(f, pbssim.Job{}, "n1+n1") }},
		"an array's own id": {[3]pbssim.HazardKind{pbssim.HazardLeak, pbssim.HazardLeak, pbssim.HazardLeak}, func(f fixture) {
			try(f, pbssim.Job{Array: "0-1"}, "n1:ppn=8")
			if err := f.Run(f.submit(pbssim.Job{}), "n1"); !errors.Is(err, pbsproto.CodeUnavailable) {
				f.Errorf("the cores did not leak: %v", err)
			}
		}},
		"a start-after time": {[3]pbssim.HazardKind{2: pbssim.HazardIneligible}, func(f fixture) {
			try(f, pbssim.Job{After: epoch.Add(time.Hour)}, "n1")
		}},
		"a prohibited GPU": {[3]pbssim.HazardKind{0: pbssim.HazardLeak}, func(f fixture) {
			report(f, "Prohibited", "Default")
			try(f, pbssim.Job{Resources: "nodes=1:gpus=2"}, "n1:gpus=2")
		}},
		"shared jobs on reported GPUs": {[3]pbssim.HazardKind{1: pbssim.HazardDoubleGPU, 2: pbssim.HazardDoubleGPU}, func(f fixture) {
			report(f, "Default", "Default")
			f.run("nodes=1:gpus=1", "n1:gpus=1")
			f.run("nodes=1:gpus=1:shared", "n1:gpus=1")
		}},
		"a restart with reported GPUs": {do: func(f fixture) {
			report(f, "Default", "Default")
			f.run("nodes=1:gpus=1", "n1:gpus=1")
			f.must(f.Restart())
			f.expect(f.run("nodes=1:gpus=1", "n1:gpus=1"), "exec_gpus", "n1-gpu/1")
		}},
	} {
		for i, version := range pbssim.Versions() {
			t.Run(name+"/"+version, func(t *testing.T) {
				f := start(t, pbssim.Options{Version: version})
				each.do(f)
				var got pbssim.HazardKind
				for _, h := range f.Hazards() {
					got += h.Kind
				}
				if got != each.want[i] {
					t.Errorf("got %v, want %q", f.Hazards(), each.want[i])
				}
			})
		}
	}
}

func TestFailingNodes(t *testing.T) {
	f := start(t, pbssim.Options{})
	ctx, stranded, id := t.Context(), f.run("walltime=10", "n1"), f.submit(pbssim.Job{})
	n1, n2 := pbsproto.Host{Name: "n1", Cores: 1}, pbsproto.Host{Name: "n2", Cores: 1}
	f.change("n1", func(n *pbssim.Node) { n.MOMDead = true })
	for _, step := range []struct {
		hosts []pbsproto.Host
		want  pbsproto.Code
	}{
		{[]pbsproto.Host{n2, n1}, pbsproto.CodeSisterFailed},
		{[]pbsproto.Host{n1}, pbsproto.CodeMomRejected},
		{[]pbsproto.Host{n1}, pbsproto.CodeUnavailable},
	} {
		if err := f.client.RunJob(ctx, id, pbsproto.On(step.hosts...)); !errors.Is(err, step.want) {
			t.Errorf("on %v: got %v, want %v", step.hosts, err, step.want)
		}
	}
	f.Advance(time.Minute)
	f.expect(stranded, "job_state", "R")
	f.change("n1", func(n *pbssim.Node) { n.MOMDead, n.PrologueFails, n.MOMDelay = false, true, time.Hour })
	f.expect(stranded, "job_state", "C")

	f.must(f.client.AsyrunJob(ctx, id, pbsproto.On(n1)))
	f.expect(id, "job_state", "R")
	f.Advance(time.Hour)
	f.expect(id, "job_state", "Q")
	f.expect(id, "start_count", "3")
}

func TestAccountingLog(t *testing.T) {
	home := t.TempDir()
	f := start(t, pbssim.Options{Version: "2.5.13", Home: home})
	f.must(f.Run(f.submit(pbssim.Job{Group: "chem", Account: "p1", Resources: "ncpus=2", RunTime: 2 * time.Minute}), "n1:ppn=2"))
	f.Advance(time.Hour)
	fields := strings.ReplaceAll("user=alice group=chem account=p1 jobname=STDIN queue=batch ctime=T qtime=T etime=T start=T ", "=T", fmt.Sprint("=", epoch.Unix())) +
		"owner=alice@head exec_host=n1/1+n1/0 Resource_List.ncpus=2 "
	for day, want := range map[string]string{
		"20270102": "01/02/2027 23:59:00;Q;1.head;queue=batch\n01/02/2027 23:59:00;S;1.head;" + fields + "\n",
		"20270103": fmt.Sprintf("01/03/2027 00:01:00;E;1.head;%ssession=1 end=%d Exit_status=0\n", fields, epoch.Unix()+120),
	} {
		if got, err := os.ReadFile(filepath.Join(home, "server_priv", "accounting", day)); string(got) != want {
			t.Errorf("%s holds\n%s\nwant\n%s\n%v", day, got, want, err)
		}
	}
}

func BenchmarkStatusOf100000Jobs(b *testing.B) {
	f := start(b, pbssim.Options{})
	for range 100_000 {
		f.submit(pbssim.Job{Resources: "nodes=1:ppn=2:gpus=1,walltime=600"})
	}
	for name, q := range map[string]pbsproto.JobQuery{
		"full":    {},
		"changes": {Where: pbsproto.Attrs{pbsproto.ChangedSince(epoch.Add(time.Second))}},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f.must(f.client.EachJob(b.Context(), q, func(pbsproto.Object) {}))
			}
		})
	}
}

func BenchmarkSubmitStartAndEnd(b *testing.B) {
	f := start(b, pbssim.Options{Home: b.TempDir()})
	d := pbsproto.On(pbsproto.Host{Name: "n1", Cores: 2, GPUs: 1})
	for b.Loop() {
		id := f.submit(pbssim.Job{Resources: "nodes=1:ppn=2:gpus=1,walltime=600"})
		f.must(errors.Join(f.client.RunJob(b.Context(), id, d), f.End(id, 0)))
	}
}
