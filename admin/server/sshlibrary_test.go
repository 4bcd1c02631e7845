package server

// Each test here pins down a default or a fault of gliderlabs/ssh v0.3.8 that
// the server has to work around.

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"lanai/admin"
)

func TestLibrary_OnlyPublicKeysLogIn(t *testing.T) {
	s := newSite(t)
	answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
		return make([]string, len(questions)), nil
	}
	for _, methods := range [][]ssh.AuthMethod{nil, {ssh.Password("")}, {ssh.KeyboardInteractive(answer)}} {
		config := s.clientConfig()
		config.Auth = methods
		_, err := ssh.Dial("tcp", s.SSHAddr(), config)
		wantError(t, err, "attempted methods [none]")
	}
}

func TestLibrary_NoAddressMeansNoPort(t *testing.T) {
	s := newSite(t, func(s *site) { s.opts.Listen = "" })
	if s.SSHAddr() != "" || s.HostKey() != nil {
		t.Errorf("SSH is on, at %q", s.SSHAddr())
	}
	_, err := Listen(Options{Listen: "2222", StateDir: s.dir})
	wantError(t, err, `like ":2222"`)
}

func TestLibrary_HostKeyLasts(t *testing.T) {
	s := newSite(t)
	first := s.HostKey()
	s.stop()
	s.start()
	if first.Type() != ssh.KeyAlgoED25519 || !bytes.Equal(first.Marshal(), s.HostKey().Marshal()) {
		t.Errorf("the %s host key did not survive a restart", first.Type())
	}
	s.stop()

	path := filepath.Join(s.opts.StateDir, HostKeyName)
	must(t, os.Chmod(path, 0o644))
	_, err := Listen(s.opts)
	wantError(t, err, "chmod 600")
	writeFile(t, path, "damaged")
	_, err = Listen(s.opts)
	wantError(t, err, "restore it")
}

// borrowedKey offers a public key whose private half it lacks.
type borrowedKey struct {
	ssh.Signer
	public ssh.PublicKey
}

func (k borrowedKey) PublicKey() ssh.PublicKey { return k.public }

// Sign uses a format that the server turns down without hanging up.
func (k borrowedKey) Sign(io.Reader, []byte) (*ssh.Signature, error) {
	return &ssh.Signature{Format: "none"}, nil
}

func TestLibrary_OfferedKeyGrantsNothing(t *testing.T) {
	s := newSite(t)
	borrowed := borrowedKey{s.viewer, s.admin.PublicKey()}
	_, err := ssh.Dial("tcp", s.SSHAddr(), s.clientConfig(borrowed))
	wantError(t, err, "unable to authenticate")
	if got := outputOf(t, newSession(t, s.login(borrowed, s.viewer)), "whoami"); !strings.HasPrefix(got, "viewer|ssh||vera") {
		t.Errorf("signed in with the viewer's key, and became %q", got)
	}
}

func TestLibrary_LoginNameGrantsNothing(t *testing.T) {
	s := newSite(t)
	config := s.clientConfig(s.viewer)
	config.User = "root"
	conn, err := ssh.Dial("tcp", s.SSHAddr(), config)
	must(t, err)
	defer conn.Close()
	if got := outputOf(t, newSession(t, conn), "whoami"); !strings.HasPrefix(got, "viewer|ssh||vera") {
		t.Errorf("got %q", got)
	}
}

func TestLibrary_MalformedRequestsAreRefused(t *testing.T) {
	s := newSite(t)
	session := newSession(t, s.login(s.viewer))
	for _, kind := range []string{"pty-req", "exec", "env", "window-change"} {
		if ok, err := session.SendRequest(kind, true, []byte{0xff, 0xff, 0xff, 0xff, 0}); ok || err != nil {
			t.Errorf("%s with a length that wraps: accepted=%t, %v", kind, ok, err)
		}
	}
	outputOf(t, session, "whoami")
}

func TestLibrary_PanicInRequestLoopClosesOnlyTheConnection(t *testing.T) {
	s := newSite(t)
	ours, theirs := net.Pipe()
	must(t, theirs.SetDeadline(time.Now().Add(patience)))
	conn := &sshConn{sshServer: s.ssh, serving: t.Context(), conn: ours, sessions: make(chan struct{}, 1)}
	conn.openSession(nil, nil, nil, nil)
	wantHangUp(t, theirs)
	s.logged.expect(t, "internal error")
}

func TestLibrary_PanicInCommandIsAFailure(t *testing.T) {
	s := newSite(t)
	conn := s.login(s.admin)
	wantExit(t, newSession(t, conn).Run("panic"), admin.ExitFailure)
	s.logged.expect(t, "a bug")
	wantExit(t, newSession(t, conn).Run("fail"), 3)
}

func TestLibrary_Timeouts(t *testing.T) {
	t.Run("a trickle does not prolong a login", func(t *testing.T) {
		s := newSite(t, func(s *site) { s.bounds.loginTimeout = 50 * time.Millisecond })
		conn := s.dial("tcp", s.SSHAddr())
		// A version line, then a long packet that never ends.
		_, err := conn.Write([]byte("SSH-2.0-slow\r\n\x00\x03\xff\xfc\x04"))
		for ; err == nil; time.Sleep(5 * time.Millisecond) {
			_, err = conn.Write([]byte{0})
		}
		if os.IsTimeout(err) {
			t.Error("the login is still open")
		}
	})
	t.Run("logging in stops the login timer", func(t *testing.T) {
		s := newSite(t)
		timer := time.NewTimer(time.Hour)
		conn := &sshConn{sshServer: s.ssh, conn: &connFrom{}, loginTimer: timer}
		_, err := conn.verified(nil, s.admin.PublicKey(), nil, "")
		if err != nil || timer.Stop() {
			t.Errorf("the timer is still running (%v)", err)
		}
	})
	for name, change := range map[string]func(*site){
		"idle":     func(s *site) { s.bounds.idleTimeout = 50 * time.Millisecond },
		"lifetime": func(s *site) { s.bounds.maxLifetime = 50 * time.Millisecond },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, change)
			wantHangUp(t, s.dial("tcp", s.SSHAddr()))
		})
	}
}

func TestLibrary_Caps(t *testing.T) {
	s := newSite(t, func(s *site) { s.bounds.connsPerKey, s.bounds.sessionsPerConn = 2, 2 })
	admin, oldest := s.login(s.admin), s.login(s.viewer)
	s.login(s.viewer)
	s.login(s.viewer)
	waitClosed(t, oldest)

	first, second := newSession(t, admin), newSession(t, admin)
	_, err := admin.NewSession()
	wantError(t, err, "at most 2 sessions")
	if first.Setenv("PATH", "/tmp") == nil {
		t.Error("an environment variable was stored")
	}
	must(t, second.Close())
	eventually(t, "a session is free", func() bool { _, err := admin.NewSession(); return err == nil })
}

func TestLibrary_NoForwardingOrSubsystems(t *testing.T) {
	s := newSite(t)
	conn := s.login(s.admin)
	_, tcp := conn.Dial("tcp", s.SSHAddr())
	_, socket := conn.Dial("unix", s.opts.Socket)
	_, reverse := conn.Listen("tcp", "127.0.0.1:0")
	session := newSession(t, conn)
	for what, err := range map[string]error{
		"TCP forwarding":     tcp,
		"socket forwarding":  socket,
		"reverse forwarding": reverse,
		"agent forwarding":   agent.RequestAgentForwarding(session),
		"sftp":               session.RequestSubsystem("sftp"),
	} {
		if err == nil {
			t.Errorf("%s was granted", what)
		}
	}
	if got := outputOf(t, session, "echo $(id) `id` *"); got != "[\"$(id)\" \"`id`\" \"*\"]\n" {
		t.Errorf("words were expanded: %s", got)
	}
}

func TestLibrary_LineEndsSuitTheTerminal(t *testing.T) {
	s := newSite(t)
	conn := s.login(s.admin)
	for pty, want := range map[bool]string{false: "it failed\n", true: "it failed\r\n"} {
		session := newSession(t, conn)
		if pty {
			must(t, session.RequestPty("xterm", 24, 80, nil))
		}
		if got, _ := session.CombinedOutput("fail"); string(got) != want {
			t.Errorf("pty=%t: got %q, want %q", pty, got, want)
		}
	}
}

func TestLibrary_UnreadResizesBlockNothing(t *testing.T) {
	s := newSite(t)
	session := newSession(t, s.login(s.admin))
	must(t, session.RequestPty("vt100\x1b", 0, 0, nil))
	for i := range 100 {
		must(t, session.WindowChange(1+i, 1<<30))
	}
	if got, want := outputOf(t, session, "terminal"), "vt100? {1000 100} nocolor=false\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLibrary_QuotingErrorsAreReported(t *testing.T) {
	s := newSite(t)
	out, err := newSession(t, s.login(s.admin)).CombinedOutput(`mark "12`)
	wantExit(t, err, admin.ExitUsage)
	if !strings.Contains(string(out), "not closed") || s.tree.marks.Load() != 0 {
		t.Errorf("got %q, and the command ran %d times", out, s.tree.marks.Load())
	}
}

func TestLibrary_StopWaitsForNobody(t *testing.T) {
	s := newSite(t, func(s *site) { s.bounds.stopGrace = 20 * time.Millisecond })
	idle, halfOpen := s.login(s.admin), s.dial("tcp", s.SSHAddr())
	_, err := halfOpen.Read(make([]byte, 1))
	must(t, err)
	s.stop()
	wantHangUp(t, halfOpen)
	waitClosed(t, idle)
}

func TestLibrary_NoWeakAlgorithms(t *testing.T) {
	s := newSite(t)
	weak := ssh.InsecureAlgorithms()
	for name, algorithms := range map[string]ssh.Config{
		"key exchange": {KeyExchanges: weak.KeyExchanges},
		"cipher":       {Ciphers: weak.Ciphers},
		"MAC":          {Ciphers: []string{ssh.CipherAES128CTR}, MACs: weak.MACs},
	} {
		config := s.clientConfig(s.admin)
		config.Config = algorithms
		if _, err := ssh.Dial("tcp", s.SSHAddr(), config); !errors.As(err, new(*ssh.AlgorithmNegotiationError)) {
			t.Errorf("weak %s: got %v", name, err)
		}
	}
	s.logged.expect(t, "no secure algorithm in common")
}
