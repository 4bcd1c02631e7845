package server

import (
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh/knownhosts"
)

// openSSH is the stock client, kept away from the user's own keys and settings.
func (s *site) openSSH(key testKey, args ...string) *exec.Cmd {
	if _, err := exec.LookPath("ssh"); err != nil {
		s.t.Skip("OpenSSH's client is not installed")
	}
	if out, err := exec.Command("ssh", "-V").CombinedOutput(); err != nil {
		s.t.Skipf("OpenSSH's client does not run for this user: %s", out)
	}
	known := filepath.Join(s.dir, "known_hosts")
	writeFile(s.t, known, knownhosts.Line([]string{s.SSHAddr()}, s.HostKey())+"\n")
	host, port, err := net.SplitHostPort(s.SSHAddr())
	must(s.t, err)
	return exec.CommandContext(s.t.Context(), "ssh", append([]string{
		"-F", "/dev/null", "-i", key.save(s.t, filepath.Join(s.dir, "id")), "-p", port,
		"-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none", "-o", "LogLevel=ERROR",
		"-o", "StrictHostKeyChecking=yes", "-o", "UserKnownHostsFile=" + known, "admin@" + host,
	}, args...)...)
}

func TestOpenSSHAsAUnixTool(t *testing.T) {
	s := newSite(t)
	for name, test := range map[string]struct {
		key   testKey
		args  []string
		stdin string
		want  result
	}{
		"command":  {s.admin, []string{"echo", "'a b'", "c"}, "", result{Out: "[\"a b\" \"c\"]\n"}},
		"failure":  {s.viewer, []string{"fail"}, "", result{Code: 3, Err: "it failed\n"}},
		"script":   {s.admin, []string{"-T"}, "terminal\nfail\necho end", result{3, "no terminal\n[\"end\"]\n", "it failed\n"}},
		"stranger": {newKey(t), []string{"whoami"}, "", result{Code: 255, Err: "admin@127.0.0.1: Permission denied (publickey).\r\n"}},
	} {
		var out, errs strings.Builder
		ssh := s.openSSH(test.key, test.args...)
		ssh.Stdin, ssh.Stdout, ssh.Stderr = strings.NewReader(test.stdin), &out, &errs
		_ = ssh.Run() // the exit code is checked below
		if diff := cmp.Diff(test.want, result{ssh.ProcessState.ExitCode(), out.String(), errs.String()}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOpenSSHPrompt(t *testing.T) {
	s := newSite(t)
	term := newTTY(t)
	ssh := s.openSSH(s.operator)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = term.device, term.device, term.device
	ssh.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(t, ssh.Start())
	term.press("", "Welcome.\r\n", promptText)
	term.press("wh\t\r", "operator|ssh", promptText)
	term.press("fail\r", "it failed\r\n"+promptText)
	term.press("wait\r", "waiting")
	term.press("\x03", "^C", promptText)
	term.press("view\r", "view open")
	term.setSize(120, 40)
	term.press("", "size {120 40}")
	term.press("q", "view closed", promptText)
	term.press("terminal\r", "xterm {120 40}", promptText)
	term.press("\x04")
	must(t, ssh.Wait())
}
