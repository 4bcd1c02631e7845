package daemon

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto/pbslab"
	"lanai/sched"
)

// gpuLab is a scheduler, yet to be started, on a real node with four GPUs.
type gpuLab struct{ *policyLab }

func eachGPULab(t *testing.T, test func(*testing.T, gpuLab)) {
	options := pbslab.Options{
		Builds: func(b pbslab.Build) bool { return !b.Cgroups && !b.Boards },
		Nodes:  []string{"g1 np=5 gpus=4"}, MOMConfig: "$status_update_time 1\n$varattr 1 /bin/cat /mnt/gpus",
	}
	pbslab.Each(t, options, func(t *testing.T, l *pbslab.Lab) {
		t.Parallel()
		p := &policyLab{Lab: l, t: t, dir: t.TempDir(), stop: func() {}}
		must(t, os.Symlink(l.Config().Home, filepath.Join(p.dir, "torque")))
		t.Cleanup(func() { p.stop() })
		test(t, gpuLab{p})
	})
}

func (l gpuLab) sicken(indices ...int) {
	l.WriteFile("/mnt/gpus", fourGPUs(time.Now(), indices...)+"\n")
}

func (l gpuLab) becomes(picture string) {
	l.t.Helper()
	l.Eventually("the GPUs are "+picture, func() bool { return drawGPUs(l.d.View()) == picture })
}

func TestRealPlaceholderThatCannotRun(t *testing.T) {
	eachGPULab(t, func(t *testing.T, l gpuLab) {
		explains := func(text string) {
			t.Helper()
			cause := func() string { return l.d.View().Cluster.Nodes[0].GPUs[1].Verdict.Cause }
			l.Eventually("the verdict says "+text, func() bool { return strings.Contains(cause(), text) })
			t.Log(cause())
			l.becomes("s---")
		}
		l.sicken(0)
		l.Qmgr("set queue batch acl_users = alice", "set queue batch acl_user_enable = true")
		l.restart()
		explains("queue batch refused")

		l.stop()
		prologue := l.WriteFile(l.Home+"/mom_priv/prologue", "#!/bin/sh\nexit 2\n")
		l.Qmgr("set queue batch acl_user_enable = false")
		l.restart()
		explains("see the prologue")
		must(t, os.Remove(l.Path(prologue)))
		l.becomes("P...")

		t.Log("an administrator deletes it")
		first := l.view().Cluster.Nodes[0].GPUs[0].Placeholder
		l.Run("sh", "-c", "qselect -s R -N lanai-sick-gpu -u daemon | xargs qdel")
		l.Eventually("it is replaced", func() bool {
			id := l.d.View().Cluster.Nodes[0].GPUs[0].Placeholder
			return id != "" && id != first
		})
		if left := strings.Fields(l.Run("qselect", "-s", "QHWR")); len(left) != 1 {
			t.Errorf("the jobs %v are left", left)
		}
	})
}

func TestRealSickGPUCostsOnlyItself(t *testing.T) {
	eachGPULab(t, func(t *testing.T, l gpuLab) {
		// run starts a job for each count of GPUs, and returns the GPUs that the jobs found in their files.
		var running []string
		run := func(counts ...string) (given string) {
			t.Helper()
			var ids []string
			for _, count := range counts {
				ids = append(ids, l.Qsub("alice", "cd; sed s/.*gpu// $PBS_GPUFILE | sort | tr -d '\\n' >>$PBS_JOBID.gpus; exec sleep 600", "-l", "nodes=1:gpus="+count))
			}
			for _, id := range ids {
				var text []byte
				l.Eventually("job "+id+" runs", func() bool {
					text, _ = os.ReadFile(l.Path("/home/alice/" + id + ".gpus"))
					return len(text) > 0
				})
				given += string(text)
			}
			running = append(running, ids...)
			return given
		}
		endAll := func() {
			l.Run(append([]string{"qdel"}, running...)...)
			running = nil
		}
		want := func(got, want string) {
			t.Helper()
			if got != want {
				t.Fatalf("the jobs were given GPUs %s, want %s", got, want)
			}
		}

		l.Qmgr("set queue batch resources_max.walltime = 2:00:00")
		l.sicken(0)
		l.restart()
		l.becomes("P...")
		want(run("1", "1", "1"), "123")
		first := l.view().Cluster.Nodes[0].GPUs[0].Placeholder
		if status := l.Run("qstat", "-f", first); !strings.Contains(status, "walltime = 8760:00:00") {
			t.Errorf("the placeholder is bound by the queue's walltime:\n%s", status)
		}

		t.Log("lanai restarts, and then pbs_server")
		l.restart()
		if again := l.view().Cluster.Nodes[0].GPUs[0].Placeholder; again != first {
			t.Errorf("placeholder %s became %q", first, again)
		}
		endAll()
		l.becomes("P...")
		l.RestartServer()
		l.Eventually("the node reports again", func() bool { return strings.Contains(l.Run("pbsnodes"), "state = free") })
		want(run("3"), "123")

		t.Log("GPU 0 recovers, and GPU 2 falls sick under a job")
		l.sicken(2)
		l.becomes(".JJJ")
		endAll()
		l.becomes("..P.")
		want(run("3"), "013")

		t.Log("two GPUs are sick, and the node is full")
		running = append(running, l.Qsub("alice", "exec sleep 600", "-l", "nodes=1:ppn=3"))
		l.Eventually("the node is full", func() bool { return strings.Contains(l.Run("pbsnodes"), "job-exclusive") })
		l.sicken(0, 2)
		l.Eventually("it is reported", func() bool { return l.d.View().Cluster.Nodes[0].GPUs[0].Cause != "" })
		endAll()
		l.becomes("P.P.")
		want(run("2"), "13")

		t.Log("all recover")
		l.sicken()
		l.becomes(".J.J")
		l.Eventually("the cores are free", func() bool { return l.d.View().Cluster.Nodes[0].Unusable.Cores == 0 })
		users, _, err := l.d.Usage(t.Context(), sched.User, sched.Window{End: sched.Never})
		if err != nil || len(users) != 1 {
			t.Errorf("usage is %+v, %v; want only alice's", users, err)
		}
	})
}

// The jobs wait before lanai starts, so they race the placeholder through a slow prologue.
func TestRealSickGPUOnASlowNode(t *testing.T) {
	eachGPULab(t, func(t *testing.T, l gpuLab) {
		prologue := l.WriteFile(l.Home+"/mom_priv/prologue", "#!/bin/sh\nsleep 3\n")
		must(t, os.Chmod(l.Path(prologue), 0o500))
		l.sicken(0)
		l.Eventually("the node reports it", func() bool { return strings.Contains(l.Run("pbsnodes"), "varattr=lanai") })
		for range 4 {
			l.Qsub("alice", "sed s/.*gpu// $PBS_GPUFILE >>$HOME/given; exec sleep 600", "-l", "nodes=1:gpus=1")
		}
		l.restart()
		l.becomes("PJJJ")
		var given []string
		l.Eventually("three scripts run", func() bool {
			text, _ := os.ReadFile(l.Path("/home/alice/given"))
			given = strings.Fields(string(text))
			return len(given) >= 3
		})
		if slices.Sort(given); strings.Join(given, "") != "123" {
			t.Errorf("the jobs were given GPUs %v, want 1, 2 and 3", given)
		}
	})
}
