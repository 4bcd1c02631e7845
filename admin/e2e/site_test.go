package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lanai/pbsproto/pbslab"
)

const (
	lanai      = "/mnt/bin/lanai"
	configFile = "/mnt/lanai.toml"
)

// baseConfig keeps lanai's files inside the cluster, and leaves all else at its default.
const baseConfig = `state_dir = "/mnt/state"
[admin]
admin_keys = "/mnt/admin.pub"
operator_keys = "/mnt/operator.pub"
viewer_keys = "/mnt/viewer.pub"
client_keys = "/mnt/client.keys"
`

// clusterSpec describes a cluster. Torque 2.5 gets only the first node, which it names head.
type clusterSpec struct {
	nodes  []string
	mom    string   // added to each MOM's config
	qmgr   []string // run before lanai starts
	config string   // added to baseConfig
}

// site is a cluster with lanai installed, as one test sees it.
type site struct {
	*pbslab.Lab
	t *testing.T
}

// eachTorque runs test on a new cluster of each installed Torque. lanai is not yet running.
func eachTorque(t *testing.T, l clusterSpec, test func(s *site)) {
	program := built(t, "lanai")
	t.Parallel()
	for _, prefix := range pbslab.Prefixes(t) {
		t.Run(filepath.Base(prefix), func(t *testing.T) {
			t.Parallel()
			s := &site{pbslab.Start(t, prefix, pbslab.Options{Nodes: l.nodes, MOMConfig: "$check_poll_time 1\n" + l.mom}), t}
			s.Install(program)
			s.WriteFile(configFile, baseConfig+l.config)
			s.WriteFile("/mnt/journal", "")
			must(t, os.Chmod(s.Path("/mnt/journal"), 0o666))
			s.Run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "ada", "-f", "/mnt/admin")
			s.Qmgr("set server keep_completed = 3600")
			s.Qmgr(l.qmgr...)
			test(s)
		})
	}
}

// newQueue returns the qmgr command that makes a queue like batch.
func newQueue(name string) string {
	return "create queue " + name + " queue_type=execution,started=true,enabled=true,resources_default.walltime=1:00:00"
}

// check runs a subtest, and leaves the cluster empty for the next.
func (s *site) check(name string, test func(s *site)) {
	s.t.Run(name, func(t *testing.T) {
		sub := &site{s.For(t), t}
		defer sub.clear()
		test(sub)
	})
}

// serve starts the scheduler, and waits until it has read the cluster.
func (s *site) serve(flags ...string) *pbslab.Process {
	s.t.Helper()
	p := s.Spawn("root", append([]string{lanai, "serve", "--config", configFile}, flags...)...)
	s.Eventually("lanai knows the nodes", func() bool {
		return s.Command("root", lanai, "checknode", s.Nodes[0]).Run() == nil
	})
	return p
}

// trySSH runs an admin command through OpenSSH, with the private key in the given file.
func (s *site) trySSH(key, command string) (string, error) {
	out, err := s.Command("root", "ssh", "-F", "none", "-i", key, "-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none",
		"-o", "BatchMode=yes", "-o", "LogLevel=ERROR", "-o", "UserKnownHostsFile=/mnt/known_hosts",
		"-o", "StrictHostKeyChecking=accept-new", "admin@head", "-p", "2222", command).CombinedOutput()
	return string(out), err
}

// ssh runs a command as the administrator, and returns what it printed.
func (s *site) ssh(format string, args ...any) string {
	s.t.Helper()
	command := s.here(fmt.Sprintf(format, args...))
	out, err := s.trySSH("/mnt/admin", command)
	if err != nil {
		s.t.Fatalf("ssh %s: %v\n%s", command, err, out)
	}
	return out
}

// shows repeats a command over SSH until its output matches every pattern, and logs that output.
func (s *site) shows(command string, patterns ...string) string {
	s.t.Helper()
	var out string
	defer func() { s.t.Logf("$ %s\n%s", command, out) }()
	s.Eventually(fmt.Sprintf("%s shows %q", command, patterns), func() bool {
		out = s.ssh("%s", command)
		return s.lacks(out, patterns) == ""
	})
	return out
}

// expect fails the test unless text matches every pattern.
func (s *site) expect(text string, patterns ...string) {
	s.t.Helper()
	if pattern := s.lacks(text, patterns); pattern != "" {
		s.t.Errorf("no %q in:\n%s", pattern, text)
	}
}

func (s *site) lacks(text string, patterns []string) string {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + s.here(pattern)).MatchString(text) {
			return pattern
		}
	}
	return ""
}

// here gives n001 the name that it has in this cluster.
func (s *site) here(text string) string { return strings.ReplaceAll(text, "n001", s.Nodes[0]) }

func (s *site) read(inside string) string {
	text, _ := os.ReadFile(s.Path(inside))
	return string(text)
}
