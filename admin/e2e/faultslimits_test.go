package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
)

// capped is a folder in which lanai runs with 512 MB of memory and 10 s of a
// core. Unlike time on the clock, neither depends on the machine's load.
type capped struct {
	t            *testing.T
	program, dir string
}

func newCapped(t *testing.T, files map[string]string) capped {
	t.Parallel()
	c := capped{t, built(t, "lanai"), t.TempDir()}
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
	}
	return c
}

// command takes its arguments as a shell would.
func (c capped) command(args string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), "sh", "-c", `ulimit -d 524288 && ulimit -t 10 && exec "$0" `+args, c.program)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), "GOMAXPROCS=4", "LANAI_HOST=", "LANAI_SOCKET="+filepath.Join(c.dir, "s"))
	return cmd
}

// refuses checks that each command fails in good order, and says why in a few lines.
func (c capped) refuses(causes map[string]string) {
	for args, cause := range causes {
		cmd := c.command(args)
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), cause) || len(out) > 2000 {
			c.t.Errorf("lanai %s: %v, want %q in %d bytes:\n%.500s", args, err, cause, len(out), out)
		}
		c.t.Logf("%v of a core: lanai %s", (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Round(time.Millisecond), args)
	}
}

func TestFilesPastTheLimitsAreRefused(t *testing.T) {
	newCapped(t, map[string]string{
		"hosts.toml": `[node."n[1-999][1-999][1-999]"]` + "\npartition = \"a\"",
		"deep.toml":  "a = " + strings.Repeat("[", 2_000_000),
		"keys.toml":  strings.Repeat("a.", 1_000_000) + "a = 1",
		"small.csv":  "submit,run,gpus\n0,10,1\n",
		"gpus.csv":   "submit,run,gpus\n0,10,1000000000\n",
		"nodes.csv":  "submit,run,gpus,nodes\n0,10,1,1000000000\n",
		"wide.swf":   "; MaxProcs: 1000000000000\n1 0 0 10 1 -1 -1 1 10 -1 1 1 1 1 1 1 -1 -1\n",
		"maui.cfg":   "BACKFILLPOLICY FIRSTFIT\n",
	}).refuses(map[string]string{
		"serve --config /dev/zero":                    "larger than 4 MB",
		"check --offline --config hosts.toml":         "100000",
		"check --offline --config deep.toml":          "nested",
		"check --offline --config keys.toml":          "line 1",
		"import /dev/zero":                            "larger than 4 MB",
		"import maui.cfg --nodes /dev/zero":           "larger than 64 MB",
		"simulate /dev/zero":                          "longer than 16mb",
		"simulate gpus.csv":                           "from 0 to 1000000",
		"simulate nodes.csv":                          `nodes is "1000000000"`,
		"simulate wide.swf":                           "MaxProcs",
		"simulate small.csv --nodes 1000000000:ppn=1": "from 1 to 100000",
		"simulate small.csv --nodes 1:ppn=1000000000": "from 0 to 1000000",
		"simulate small.csv --nodes /dev/zero":        "longer than 16mb",
		"demo --nodes 1000000000 showq":               "to 10000 nodes",
	})
}

// The stand-in takes these jobs, as a real server does once resources_available lets it.
func TestHugeJobsAndCommandsAreRefused(t *testing.T) {
	c := newCapped(t, map[string]string{
		"parts": "showstart nodes=1" + strings.Repeat("+1", 400_000),
		"long":  "showstart nodes=1:" + strings.Repeat("a", 3<<20),
	})
	sim, err := pbssim.Start(pbssim.Options{Home: filepath.Join(c.dir, "torque")})
	must(t, err)
	defer sim.Close()
	must(t, sim.AddNode(pbssim.Node{Name: "n1", Cores: 8, GPUs: 2}))
	must(t, os.WriteFile(filepath.Join(c.dir, "lanai.toml"), fmt.Appendf(nil, strings.Join([]string{
		`state_dir = "%[1]s/state"`, `[torque]`, `home = "%[1]s/torque"`, `wake = ""`, `[admin]`, `listen = ""`, `socket = "%[1]s/s"`,
	}, "\n"), c.dir), 0o600))

	reasons := map[string]string{}
	for _, job := range []struct{ resource, value, reason string }{
		{"nodes", "1000000000", "limit"},
		{"nodes", "1:ppn=1000000000", "limit"},
		{"nodes", "1:gpus=99999999999999999999", "limit"},
		{"nodes", "9999999:ppn=999999", "limit"},
		{"nodes", "1" + strings.Repeat("+1", 400_000), "limit"},
		{"procs", "1000000000", "limit"},
		{"mem", "99999999tb", "limit"},
		{"nodes", "9999999", "never"},
		{"procs", "9999999", "never"},
	} {
		id, err := sim.Submit(pbssim.Job{Attrs: pbsproto.Attrs{{Name: "Resource_List", Resource: job.resource, Value: job.value}}})
		must(t, err)
		reasons[id] = job.reason
	}
	serve := c.command("serve --config lanai.toml")
	serve.Stderr = t.Output()
	must(t, serve.Start())
	defer func() { must(t, errors.Join(serve.Process.Signal(os.Interrupt), serve.Wait())) }()

	awaits := func(id, attribute string) string {
		for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if status, _ := sim.Job(id); status.Get(attribute) != "" {
				return status.Get(attribute)
			}
		}
		t.Fatalf("job %s never got its %s", id, attribute)
		return ""
	}
	for id, reason := range reasons {
		if comment := awaits(id, "comment"); !strings.Contains(comment, reason) {
			t.Errorf("job %s waits with %q, want %q", id, comment, reason)
		}
	}
	c.refuses(map[string]string{
		"showstart nodes=1000000000":                 "limit of 10000000",
		"showstart 1000000000@1:00:00":               "limit of 10000000",
		"shell <parts":                               "limit",
		"shell <long":                                "limit",
		"shell </dev/zero":                           "longer than 4 MiB",
		"setres -d 1h -t 1000000000 ALL":             "only 1 match",
		"setres -d 1h 'n[1-999][1-999][1-999]'":      "n[1-999]",
		"setres -d 1h '(((a{1000}){1000}){1000})'":   "regular expression",
		"setres -d 99999999999999d ALL":              "too long",
		"changeparam fairshare.windows 1000000000":   "windows",
		"changeparam backfill.depth 100000000000000": "depth",
	})
	small, err := sim.Submit(pbssim.Job{Resources: "nodes=1"})
	must(t, err)
	awaits(small, "exec_host")
}
