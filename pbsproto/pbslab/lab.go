// Package pbslab gives tests a real, private Torque cluster.
//
// TORQUE_PREFIXES lists installed copies of Torque, joined by colons, and
// TORQUE_LAB names a script that runs one of them in its own namespaces:
//
//	$TORQUE_LAB up DIR PREFIX < nodes   start it, and write its first process's id to DIR/pid
//	$TORQUE_LAB in DIR COMMAND...       run a command on its head node
//	$TORQUE_LAB down DIR                end it
//
// DIR is made in TORQUE_LAB_DIR, or else among the temporary files, and is /mnt
// inside. The cluster has its own network, processes, /tmp, /run, /home, /etc/hosts and
// Torque's home, the host name head, the queue batch, and the users alice and bob
// (group chem), carol and dave (group phys). Tests skip without these or without root.
//
// A build with cgroups, NVML or NUMA boards also needs FAKE_HOST, with which the
// script shows each MOM 2 sockets of 4 cores with 2 threads, and 4 GPUs.
package pbslab

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"lanai/pbsproto"
)

// Options describes a cluster.
type Options struct {
	// Nodes holds lines of Torque's nodes file, such as "n001 np=8 gpus=3 gpu".
	// Torque 2.5 runs only the first, and names it head. The default is one node of 8 cores.
	Nodes []string
	// MOMConfig is added to every MOM's config.
	MOMConfig string
	// Builds chooses the builds that Each runs on. The default is PlainBuild.
	Builds func(Build) bool
	// Boards is the number of NUMA boards, 1 or 2, into which a build that has
	// them divides each node with its cores and GPUs. The default is 1.
	Boards int
}

// Lab is a running cluster. Its methods fail the test on any error.
type Lab struct {
	Build
	Version pbsproto.Version
	Nodes   []string // the names of the nodes that really exist
	Dir     string   // seen inside as /mnt

	t      testing.TB
	script string
}

// Each runs test as a subtest for every installed Torque that o chooses, each on a new cluster.
func Each(t *testing.T, o Options, test func(t *testing.T, l *Lab)) {
	t.Helper()
	if o.Builds == nil {
		o.Builds = PlainBuild
	}
	for _, prefix := range PrefixesOf(t, o.Builds) {
		t.Run(filepath.Base(prefix), func(t *testing.T) { test(t, Start(t, prefix, o)) })
	}
}

// keeper brings the cluster up, and takes it down when its standard input
// closes, which happens even if the test process is killed.
const keeper = `trap : PIPE
if printf '%s\n' "$NODES" | "$0" up "$1/lab" "$2" >&2; then
	echo up
	read -r _
	"$0" down "$1/lab"
fi
for _ in 1 2 3 4 5; do rm -rf "$1" 2>/dev/null && break; sleep 1; done`

// Start starts a cluster from the Torque in prefix. It ends with the test.
func Start(t testing.TB, prefix string, o Options) *Lab {
	t.Helper()
	l := &Lab{t: t, script: os.Getenv("TORQUE_LAB")}
	if l.script == "" || os.Geteuid() != 0 {
		t.Skip("needs real Torque: set TORQUE_LAB, and run as root")
	}
	if len(o.Nodes) == 0 {
		o.Nodes = []string{"n001 np=8"}
	}
	l.Build = buildAt(t, prefix)
	environment := l.environment(t, o)
	parent, err := os.MkdirTemp(os.Getenv("TORQUE_LAB_DIR"), "pbslab")
	l.must(err)
	l.Dir = filepath.Join(parent, "lab")

	var log strings.Builder
	cmd := exec.Command("sh", "-c", keeper, l.script, parent, prefix)
	cmd.Env = append(os.Environ(), environment...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stderr = &log
	lifeline, err := cmd.StdinPipe()
	l.must(err)
	news, err := cmd.StdoutPipe()
	l.must(err)
	l.must(cmd.Start())
	if _, err := bufio.NewReader(news).ReadString('\n'); err != nil {
		_ = cmd.Wait()
		t.Fatalf("the cluster from %s did not start:\n%s", prefix, &log)
	}
	t.Cleanup(func() {
		_ = lifeline.Close()
		_, _ = io.Copy(io.Discard, news)
		_ = cmd.Wait()
	})

	c := l.Client()
	defer c.Close()
	info, err := c.Connect(t.Context())
	l.must(err)
	l.Version = info.Version
	nodes, err := c.Nodes(t.Context())
	l.must(err)
	for _, node := range nodes {
		l.Nodes = append(l.Nodes, node.Name)
	}
	return l
}

// For returns the same cluster for a subtest, which its methods then fail.
func (l *Lab) For(t testing.TB) *Lab {
	shared := *l
	shared.t = t
	return &shared
}

// Path returns where the test process finds a file that the cluster sees under
// /mnt, /tmp, /run, /home or /var/spool, or in Torque's home.
func (l *Lab) Path(inside string) string {
	if rest, ok := strings.CutPrefix(inside, "/var/lib/"); ok {
		return filepath.Join(l.Dir, "varlib", rest)
	}
	for _, mount := range []string{"/mnt", "/var"} {
		if rest, ok := strings.CutPrefix(inside, mount); ok {
			return filepath.Join(l.Dir, rest)
		}
	}
	return filepath.Join(l.Dir, inside)
}

// WriteFile makes a file that anyone in the cluster may read and run, and returns inside.
func (l *Lab) WriteFile(inside, content string) string {
	l.t.Helper()
	l.must(os.MkdirAll(filepath.Dir(l.Path(inside)), 0o755))
	l.must(os.WriteFile(l.Path(inside), []byte(content), 0o755))
	return inside
}

// Install copies a program, such as a built lanai, into the cluster, and returns its path there.
func (l *Lab) Install(program string) string {
	l.t.Helper()
	content, err := os.ReadFile(program)
	l.must(err)
	return l.WriteFile("/mnt/bin/"+filepath.Base(program), string(content))
}

// Eventually waits until done reports true, and fails the test after two
// minutes. A 2.5 MOM can take 45 s to notice that a job has ended.
func (l *Lab) Eventually(what string, done func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (l *Lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}
