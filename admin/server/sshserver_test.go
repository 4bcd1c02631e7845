package server

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"lanai/admin"
)

func TestRoleComesFromTheKeysFile(t *testing.T) {
	s := newSite(t)
	for want, key := range map[string]testKey{"admin|ssh||ada ": s.admin, "operator|ssh||otto ": s.operator, "viewer|ssh||vera ": s.viewer} {
		want += ssh.FingerprintSHA256(key.PublicKey()) + "\n"
		if got := run(t, s.remote(key), "", "whoami").Out; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	_, err := try(t.Context(), s.remote(newKey(t)), nil, "whoami")
	wantError(t, err, "accepted none of your keys")
	s.logged.expect(t, "the key is not listed")
}

func TestRoleIsLookedUpForEachCommand(t *testing.T) {
	s := newSite(t, func(s *site) { s.bounds.recheck = time.Hour })
	term, done := openPrompt(t, s.remote(s.viewer))
	term.press("whoami\r", "viewer|")
	writeFile(t, s.opts.Access.AdminKeys, s.viewer.line("vera"))
	term.press("whoami\r", "admin|")
	s.SetAccess(admin.Access{OperatorKeys: s.opts.Access.ViewerKeys})
	term.press("whoami\r", "operator|")
	must(t, os.Remove(s.opts.Access.ViewerKeys))
	term.press("mark\r", "access withdrawn")
	if code := receive(t, done); code != admin.ExitFailure || s.tree.marks.Load() != 0 {
		t.Errorf("exit %d after %d commands with a removed key", code, s.tree.marks.Load())
	}
}

func TestRemovingAKeyEndsItsRunningCommand(t *testing.T) {
	s := newSite(t)
	done := background(t.Context(), s.remote(s.viewer), nil, "wait")
	receive(t, s.tree.started)
	writeFile(t, s.opts.Access.ViewerKeys, "")
	if got := receive(t, done); got.Code != admin.ExitFailure || !strings.Contains(got.Err, "access withdrawn") {
		t.Errorf("got %+v", got)
	}
}

func TestRefusedKeysAreLogged(t *testing.T) {
	s := newSite(t)
	for options, reason := range map[string]string{
		`from="10.0.0.0/8"`:      "from= option does not allow 127.0.0.1",
		`expiry-time="20010101"`: "the key expired",
		`command="whoami"`:       `admin.keys:1: the option \"command=\" is not supported`,
	} {
		writeFile(t, s.opts.Access.AdminKeys, options+" "+s.admin.line("ada"))
		_, err := try(t.Context(), s.remote(s.admin), nil, "whoami")
		wantError(t, err, "accepted none")
		s.logged.expect(t, reason)
	}

	writeFile(t, s.opts.Access.AdminKeys, `from="127.0.0.0/8",restrict `+s.admin.line("ada"))
	term := newTTY(t)
	receive(t, term.run(t.Context(), s.remote(s.admin), "terminal"))
	term.press("", "no terminal")
}

func TestPortIsOpenOnlyWhileAKeyIsListed(t *testing.T) {
	s := newSite(t, func(s *site) {
		s.opts.Access = admin.Access{AdminKeys: s.opts.Access.AdminKeys}
		writeFile(t, s.opts.Access.AdminKeys, "# none yet\n"+`command="x" `+s.admin.line("ada"))
	})
	for range 2 {
		if addr := s.SSHAddr(); addr != "" {
			t.Fatalf("listening on %s with no key", addr)
		}
		writeFile(t, s.opts.Access.AdminKeys, s.admin.line("ada"))
		eventually(t, "the port opens", func() bool { return s.SSHAddr() != "" })
		if role := roleOf(t, s.remote(s.admin)); role != "admin" {
			t.Errorf("role %q", role)
		}
		must(t, os.Remove(s.opts.Access.AdminKeys))
		eventually(t, "the port closes", func() bool { return s.SSHAddr() == "" })
	}
}

func TestTakenPortIsReportedAndRetried(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	var listed admin.Access
	s := newSite(t, func(s *site) {
		s.opts.Listen, listed, s.opts.Access = taken.Addr().String(), s.opts.Access, admin.Access{}
	})
	_, err = Listen(Options{Listen: s.opts.Listen, StateDir: s.opts.StateDir, Access: listed})
	wantError(t, err, "address already in use")

	s.SetAccess(listed)
	s.logged.expect(t, "address already in use")
	must(t, taken.Close())
	eventually(t, "the port opens", func() bool { return s.SSHAddr() == s.opts.Listen })
}

func TestHalfOpenLoginsCannotLockAnAdminOut(t *testing.T) {
	s := newSite(t, func(s *site) { s.bounds.pendingLogins = 4 })
	before := s.login(s.admin)
	var idle []net.Conn
	for range 20 {
		conn := s.dial("tcp", s.SSHAddr())
		_, err := conn.Read(make([]byte, 1))
		must(t, err)
		idle = append(idle, conn)
	}
	for _, conn := range idle[:16] {
		wantHangUp(t, conn)
	}
	for _, conn := range []*ssh.Client{before, s.login(s.admin)} {
		outputOf(t, newSession(t, conn), "whoami")
	}
}

type connFrom struct {
	net.Conn
	host byte
}

func (c *connFrom) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(10, 0, 0, c.host)} }
func (c *connFrom) Close() error         { return nil }

func TestPoolDropsFromTheBusiestAddress(t *testing.T) {
	var pool connPool
	slowAdmin := &connFrom{host: 1}
	pool.add(slowAdmin, 4)
	for i := range 20 {
		dropped := pool.add(&connFrom{host: 2}, 4)
		if dropped == slowAdmin || (dropped != nil) != (i >= 3) {
			t.Fatalf("connection %d dropped %v", i, dropped)
		}
	}
}

func TestSignalInterruptsACommand(t *testing.T) {
	s := newSite(t)
	session := newSession(t, s.login(s.admin))
	must(t, session.Start("wait"))
	receive(t, s.tree.started)
	must(t, session.Signal(ssh.SIGINT))
	wantExit(t, session.Wait(), admin.ExitInterrupted)
}

func TestDroppedConnectionDoesNotEndAScriptLine(t *testing.T) {
	s := newSite(t)
	conn := s.login(s.admin)
	session, out := newSession(t, conn), &transcript{}
	session.Stdout = out
	stdin, err := session.StdinPipe()
	must(t, err)
	must(t, session.Shell())
	_, err = io.WriteString(stdin, "echo a\nmark")
	must(t, err)
	out.expect(t, `["a"]`)
	must(t, conn.Close())
	roleOf(t, s.remote(s.admin))
	if s.tree.marks.Load() != 0 {
		t.Error("the cut line ran")
	}
}

func wantExit(t *testing.T, err error, code int) {
	t.Helper()
	if exit := (*ssh.ExitError)(nil); !errors.As(err, &exit) || exit.ExitStatus() != code {
		t.Errorf("got %v, want exit %d", err, code)
	}
}
