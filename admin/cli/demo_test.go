package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"lanai/admin/cli/demo"
	"lanai/admin/client"
)

// demoOutput runs the demo, and checks that it leaves nothing behind.
func demoOutput(t *testing.T, input string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var out, errs strings.Builder
	cmd := newDemoCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetIn(strings.NewReader(input))
	cmd.SetOut(&out)
	cmd.SetErr(&errs)
	err := cmd.ExecuteContext(t.Context())
	if status, ok := errors.AsType[exitStatus](err); ok {
		code = int(status)
	} else if err != nil {
		code = 1
		errs.WriteString(err.Error())
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	return code, out.String(), errs.String()
}

func TestDemo(t *testing.T) {
	for _, c := range []struct {
		name, input string
		args        []string
		code        int
		want        []string
	}{
		{name: "a command with its own flags", args: []string{"showgpus", "--faults"}, want: []string{"gpu02", "ECC"}},
		{name: "a command that fails", args: []string{"checkjob", "99999"}, code: 1, want: []string{"99999"}},
		{name: "piped commands", input: "schedctl -s\ntop\n", want: []string{"PAUSED", "Scheduling is paused", "oo#X"}},
		{name: "a change of settings and a reload", input: "changeparam backfill.depth 2\nreload\nshowres\n", want: []string{"course.0"}},
		{name: "stopping the scheduler", args: []string{"schedctl", "-k"}},
		{name: "no command and no input", want: []string{"NODES", "on a terminal"}},
		{name: "too few nodes", args: []string{"--nodes", "0"}, code: 1, want: []string{"from 12 to"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			code, stdout, stderr := demoOutput(t, c.input, c.args...)
			if code != c.code {
				t.Errorf("exit %d, want %d: %s", code, c.code, stderr)
			}
			for _, want := range c.want {
				if !strings.Contains(stdout+stderr, want) {
					t.Errorf("no %q in:\n%s%s", want, stdout, stderr)
				}
			}
		})
	}
}

func TestDemoTopAsJSON(t *testing.T) {
	_, stdout, _ := demoOutput(t, "", "top", "--json")
	var frame struct {
		Mode    string
		Cores   struct{ Held int }
		Nodes   []struct{ Cores struct{ Held int } }
		Running []struct{ Cores int }
	}
	if err := json.Unmarshal([]byte(stdout), &frame); err != nil {
		t.Fatal(err)
	}
	var onNodes, inJobs int
	for _, n := range frame.Nodes {
		onNodes += n.Cores.Held
	}
	for _, j := range frame.Running {
		inJobs += j.Cores
	}
	if frame.Mode != "scheduling" || inJobs == 0 || onNodes != inJobs || frame.Cores.Held != inJobs {
		t.Errorf("%s: %d cores held, %d on nodes, %d in jobs", frame.Mode, frame.Cores.Held, onNodes, inJobs)
	}
}

func TestTheDemosSSHLineAndTourWork(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("TMPDIR", t.TempDir()+"/it's here")
	check(os.Mkdir(os.TempDir(), 0o700))
	cluster, err := demo.Start(demo.DefaultNodes)
	check(err)
	defer cluster.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s, err := openService(ctx, cluster.Options())
	check(err)
	stopped := make(chan error)
	go func() { stopped <- s.run(ctx) }()
	defer func() { stop(); check(<-stopped) }()
	check(cluster.WarmUp(ctx, s.daemon))
	remote, sshLine, err := cluster.Login(s.admin)
	check(err)

	_, rest, _ := strings.Cut(demo.Tour(s.daemon.View(), sshLine), "checkjob")
	var out strings.Builder
	code, err := remote.Run(ctx, []string{"checkjob", strings.Fields(rest)[0]}, client.Stdio{Out: &out, Err: &out})
	if check(err); code != 0 || !strings.Contains(out.String(), "promise") {
		t.Errorf("the tour's job: exit %d\n%s", code, &out)
	}

	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("OpenSSH is not installed")
	}
	if exec.Command("ssh", "-F", os.DevNull, "-G", "head").Run() != nil {
		t.Skip("OpenSSH does not run for this user")
	}
	text, err := exec.CommandContext(ctx, "sh", "-c", sshLine+" -o BatchMode=yes showq").CombinedOutput()
	if err != nil || !strings.Contains(string(text), "ACTIVE JOBS") {
		t.Errorf("%s: %v\n%s", sshLine, err, text)
	}
}
