package daemon

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/store"
	"lanai/sched/torque"
)

var kills = flag.Int("kills", 12, "how often the tests named Kills kill the scheduler")

const (
	childDir  = "LANAI_TEST_CHILD_DIR"
	childHeld = "LANAI_TEST_CHILD_HELD"
	childLab  = "LANAI_TEST_CHILD_LAB"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDir); dir != "" {
		fmt.Fprintln(os.Stderr, changeUntilKilled(dir, os.Getenv(childLab), strings.Fields(os.Getenv(childHeld))))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// openIn opens a scheduler of the Torque whose home is in dir. A real one also needs its lab.
func openIn(ctx context.Context, dir, lab string) (*Daemon, error) {
	config, err := parseConfig(dir, `poll = "1s"`)
	if err != nil {
		return nil, err
	}
	options := Options{Config: config, Connect: torque.Connector(pbsproto.Config{}), Standby: true}
	if lab != "" {
		options.Connect = torque.Connector((&pbslab.Lab{Dir: lab}).Config())
	}
	return Open(ctx, options)
}

// changeUntilKilled schedules, and prints each change that has been acknowledged.
func changeUntilKilled(dir, lab string, held []string) error {
	ctx := context.Background()
	d, err := openIn(ctx, dir, lab)
	if err != nil {
		return err
	}
	go func() { _ = d.Run(ctx) }()
	err = d.Refresh(ctx)
	for err == nil {
		if err = d.Hold(ctx, "child", held)[0]; err != nil {
			break
		}
		fmt.Println("hold", held[0])
		boost := time.Now().UnixMicro()
		if err = d.SetBoost(ctx, "child", held, boost)[0]; err != nil {
			break
		}
		fmt.Println("boost", boost)
		var r *sched.Reservation
		if r, err = d.AddReservation(ctx, "child", sched.Reservation{
			Name: fmt.Sprint("r.", boost), Nodes: []string{d.View().Snapshot.Nodes[0].Name}, Windows: []sched.Window{{Start: 1 << 33, End: 1<<33 + 1}},
		}); err == nil {
			fmt.Println("reserve", r.Name)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return err
}

// killing is a Torque, and how hard to try its scheduler.
type killing struct {
	dir, lab        string
	kills, jobsEach int
	submitHeld      func() (id string)
	submit          func(resources string, runTime time.Duration)
}

func TestKills(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sim, err := pbssim.Start(pbssim.Options{Home: filepath.Join(dir, "torque")})
	must(t, err)
	defer sim.Close()
	must(t, sim.AddNode(node("n1", 32)))
	submit := func(j pbssim.Job) string {
		id, err := sim.Submit(j)
		must(t, err)
		return id
	}
	killing{
		dir: dir, kills: *kills, jobsEach: 5,
		submitHeld: func() string { return submit(pbssim.Job{Hold: true}) },
		submit: func(resources string, runTime time.Duration) {
			submit(pbssim.Job{Resources: resources, RunTime: runTime})
		},
	}.run(t)
	if hazards := sim.Hazards(); len(hazards) > 0 {
		t.Errorf("harm was done: %v", hazards)
	}
}

func TestKillsOnRealTorque(t *testing.T) {
	pbslab.Each(t, pbslab.Options{Nodes: []string{"n001 np=32"}, MOMConfig: "$check_poll_time 1"}, func(t *testing.T, l *pbslab.Lab) {
		dir, journal := t.TempDir(), "/home/alice/journal"
		must(t, os.Symlink(l.Config().Home, filepath.Join(dir, "torque")))
		var ids []string
		killing{
			dir: dir, lab: l.Dir, kills: *kills, jobsEach: 2,
			submitHeld: func() string { return l.Qsub("bob", "true", "-h") },
			submit: func(resources string, runTime time.Duration) {
				ids = append(ids, l.Qsub("alice", fmt.Sprintf("echo $PBS_JOBID >>%s; sleep %.3f", journal, runTime.Seconds()), "-l", resources))
			},
		}.run(t)
		text, err := os.ReadFile(l.Path(journal))
		must(t, err)
		if diff := cmp.Diff(slices.Sorted(slices.Values(ids)), slices.Sorted(strings.FieldsSeq(string(text)))); diff != "" {
			t.Errorf("each script should have run once: %s", diff)
		}
	})
}

// Each scheduler waits as a standby while the one before it is killed.
func (k killing) run(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var reserved []string
	held := map[string]int64{} // the last boost of each
	killLast := func() {}
	for range k.kills {
		id := k.submitHeld()
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env, child.Stderr = append(os.Environ(), childDir+"="+k.dir, childLab+"="+k.lab, childHeld+"="+id), os.Stderr
		out, err := child.StdoutPipe()
		must(t, err, child.Start())
		killLast()
		lines := bufio.NewScanner(out)
		if !lines.Scan() {
			t.Fatal("the scheduler did not come up")
		}
		held[id] = 0
		for range k.jobsEach {
			k.submit(fmt.Sprint("walltime=600,nodes=1:ppn=", 1+random.IntN(3)), time.Duration(1+random.IntN(1500))*time.Millisecond)
			time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
		}
		killLast = func() {
			must(t, child.Process.Kill())
			for lines.Scan() {
				var boost int64
				if name, ok := strings.CutPrefix(lines.Text(), "reserve "); ok {
					reserved = append(reserved, name)
				} else if _, err := fmt.Sscanf(lines.Text(), "boost %d", &boost); err == nil {
					held[id] = boost
				}
			}
			if _ = child.Wait(); child.ProcessState.Exited() {
				t.Error("a scheduler ended before it was killed")
			}
		}
	}
	killLast()
	k.check(t, held, reserved)
}

// check lets a last scheduler finish the work, and compares its state with what was acknowledged and logged.
func (k killing) check(t *testing.T, held map[string]int64, reserved []string) {
	d, err := openIn(t.Context(), k.dir, k.lab)
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- d.Run(ctx) }()
	defer func() { stop(); must(t, <-ended, d.Close()) }()
	jobs := k.kills * k.jobsEach
	eventually(t, "all jobs end", func() bool { return len(d.View().Snapshot.Jobs) == len(held) && len(loggedRuns(t, k.dir)) >= jobs })
	must(t, d.Refresh(ctx))

	v := d.View()
	for id, boost := range held {
		if c := v.controls.of(v.Job(id)); !c.Has(store.SystemHold) || c.Override.Boost < boost {
			t.Errorf("job %s has %+v, after a boost of %d", id, c, boost)
		}
	}
	for _, name := range reserved {
		if !slices.ContainsFunc(v.Snapshot.Reservations, func(r *sched.Reservation) bool { return r.Name == name }) {
			t.Errorf("reservation %s was lost", name)
		}
	}
	// Before 6.1 the log has the end of a job's script, and the status the later moment at
	// which it gave up its cores. A job pays up to whichever lanai learns of first.
	var least, most float64
	logged := loggedRuns(t, k.dir)
	for _, r := range logged {
		start, end := r.Job.Started, r.End
		if listed := v.Cluster.Job(r.Job.ID); listed != nil {
			start, end = listed.Started, listed.Ended
		}
		cores := float64(r.Job.Placement.Total().Cores)
		least += cores * float64(min(end, r.End)-max(start, r.Job.Started))
		most += cores * float64(max(end, r.End)-min(start, r.Job.Started))
	}
	runs := len(logged)
	_, total, err := d.Usage(ctx, sched.User, sched.Window{End: sched.Never})
	t.Logf("%d kills, %d holds, %d reservations; charged %v core-seconds for %v jobs, and Torque has %v to %v for %d runs",
		k.kills, len(held), len(reserved), total.CoreSeconds, total.Jobs, least, most, runs)
	if err != nil || total.CoreSeconds < least || total.CoreSeconds > most || runs != jobs || total.Jobs != float64(jobs) {
		t.Errorf("the charges and Torque should agree on %d jobs: %v", jobs, err)
	}
}
