package pbslab_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
)

func TestEveryBuildRunsAJob(t *testing.T) {
	o := pbslab.Options{Nodes: []string{"n001 np=16 gpus=4"}, Builds: pbslab.AnyBuild, Boards: 2}
	pbslab.Each(t, o, func(t *testing.T, l *pbslab.Lab) {
		if l.Boards != (len(l.Nodes) == 2) {
			t.Errorf("%+v has the nodes %v", l.Build, l.Nodes)
		}
		l.Run("qrun", "-H", l.Nodes[0], l.Qsub("carol", "touch ran"))
		l.Eventually("the script has run", func() bool { return l.Command("root", "test", "-e", "/home/carol/ran").Run() == nil })
		l.RestartServer()
	})
}

func TestLab(t *testing.T) {
	var dirs []string
	pbslab.Each(t, pbslab.Options{Nodes: []string{"n001 np=4 gpus=2"}}, func(t *testing.T, l *pbslab.Lab) {
		dirs = append(dirs, l.Dir)
		ctx, c, node := t.Context(), l.Client(), l.Nodes[0]
		id := l.Qsub("carol", "echo $USER >ran; sleep 600", "-l", "nodes=1:ppn=2:gpus=1")
		if err := c.RunJob(ctx, id, pbsproto.On(pbsproto.Host{Name: node, Cores: 2, GPUs: 1})); err != nil {
			t.Fatal(err)
		}
		l.Eventually("the script has run", func() bool {
			text, _ := os.ReadFile(l.Path("/home/carol/ran"))
			return string(text) == "carol\n"
		})

		l.RestartServer()
		if job, err := c.Job(ctx, id); err != nil || job.Get("exec_gpus") != node+"-gpu/0" {
			t.Errorf("after a restart: %v, %v", job, err)
		}

		l.SignalServer(syscall.SIGSTOP)
		brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		if _, err := c.Nodes(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with the server frozen: %v", err)
		}
		l.SignalServer(syscall.SIGCONT)
		if nodes, err := c.Nodes(ctx); err != nil || len(nodes) != 1 {
			t.Errorf("with the server thawed: %v, %v", nodes, err)
		}

		p := l.Spawn("bob", "sh", "-c", `trap 'exit 0' TERM; id -gn; while :; do sleep 0.1; done`)
		l.Eventually("bob's program has printed", func() bool { return strings.Contains(p.Output(), "chem") })
		p.Signal(syscall.SIGTERM)
		if err := p.Wait(); err != nil {
			t.Errorf("the program did not get the signal itself: %v", err)
		}

		l.SignalMOM(node, syscall.SIGKILL)
		if err := c.RunJob(ctx, l.Qsub("bob", "true"), pbsproto.On(pbsproto.Host{Name: node, Cores: 1})); err == nil {
			t.Error("a job started without a MOM")
		}
	})
	for _, dir := range dirs {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s was left behind", dir)
		}
	}
}
