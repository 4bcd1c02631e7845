package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lanai/admin"
	"lanai/admin/client"
	"lanai/admin/internal/wire"
)

const alice, bob, carol, dave, nameless = 70001, 70002, 70003, 70004, 70005

func TestSocketRoles(t *testing.T) {
	s := newSite(t)
	if role := roleOf(t, s.local()); role != "admin" {
		t.Errorf("the server's own uid is %s", role)
	}
	s.SetAccess(admin.Access{Admins: []string{"bob", ""}, Operators: []string{"carol"}, Viewers: []string{"dave", "bob"}})
	for uid, want := range map[uint32]string{
		alice:    "user|socket|alice|alice\n",
		bob:      "admin|socket|bob|bob\n",
		carol:    "operator|socket|carol|carol\n",
		dave:     "viewer|socket|dave|dave\n",
		nameless: "user|socket||uid 70005\n",
	} {
		s.uid.Store(uid)
		if got := run(t, s.local(), "", "whoami").Out; got != want {
			t.Errorf("uid %d: got %q, want %q", uid, got, want)
		}
	}

	s.SetAccess(admin.Access{Admins: []string{"*", "bob"}, Viewers: []string{"*"}})
	s.uid.Store(alice)
	if role := roleOf(t, s.local()); role != "viewer" {
		t.Errorf("with everyone a viewer, alice is %s", role)
	}

	s.uid.Store(bob)
	term, _ := openPrompt(t, s.local())
	s.SetAccess(admin.Access{})
	term.press("whoami\r", "user|socket|bob")
}

func TestLoginsOutlastADirectoryFailure(t *testing.T) {
	answer, failure, asked := "alice", error(nil), 0
	l := loginCache{log: slog.New(slog.DiscardHandler), known: map[uint32]*login{}, lookup: func(uint32) (string, error) {
		asked++
		return answer, failure
	}}
	got := []string{l.name(0), l.name(alice), l.name(alice)}
	answer, failure, l.known[alice].expires = "", errors.New("timeout"), time.Time{}
	got = append(got, l.name(alice))
	failure, l.known[alice].expires = nil, time.Time{}
	got = append(got, l.name(alice))
	if strings.Join(got, ",") != "root,alice,alice,alice,alice" || asked != 3 {
		t.Errorf("got %q from %d lookups", got, asked)
	}
}

func TestSocketFile(t *testing.T) {
	t.Run("is open to all, and never taken from a live server", func(t *testing.T) {
		s := newSite(t)
		if info, err := os.Stat(s.opts.Socket); err != nil || info.Mode().Perm() != 0o666 {
			t.Errorf("got %v, %v", info, err)
		}
		_, err := Listen(Options{Socket: s.opts.Socket})
		wantError(t, err, "another lanai")
		must(t, os.Remove(s.opts.Socket+".lock"))
		_, err = Listen(Options{Socket: s.opts.Socket})
		wantError(t, err, "another program")
		roleOf(t, s.local())

		s.stop()
		if _, err := try(t.Context(), s.local(), nil, "whoami"); !errors.Is(err, client.ErrNotRunning) {
			t.Errorf("after a stop: %v", err)
		}
	})
	t.Run("is replaced when stale", func(t *testing.T) {
		s := newSite(t)
		s.stop()
		crashed, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.opts.Socket})
		must(t, err)
		crashed.SetUnlinkOnClose(false)
		must(t, crashed.Close())
		_, err = try(t.Context(), s.local(), nil, "whoami")
		wantError(t, err, "not running: nothing answers on "+s.opts.Socket)
		s.start()
		roleOf(t, s.local())
	})
	t.Run("never replaces another file", func(t *testing.T) {
		path := filepath.Join(shortTempDir(t), "notes")
		writeFile(t, path, "precious")
		_, err := Listen(Options{Socket: path})
		wantError(t, err, "not a socket")
		_, err = Listen(Options{Socket: path + strings.Repeat("x", maxSocketPath)})
		wantError(t, err, "107 bytes")
	})
}

func TestOrdinaryUsersCannotLockOthersOut(t *testing.T) {
	s := newSite(t, func(s *site) {
		s.bounds.connsPerUID, s.bounds.ordinaryConns = 2, 3
		s.opts.Access.Operators, s.opts.Access.Viewers = []string{"carol"}, []string{"*"}
	})
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	hold := func(uid uint32) {
		s.uid.Store(uid)
		background(ctx, s.local(), nil, "wait")
		receive(t, s.tree.started)
	}
	attempt := func(uid uint32) result {
		s.uid.Store(uid)
		return run(t, s.local(), "", "echo", strings.Repeat("x", 1<<20))
	}
	hold(alice)
	hold(alice)
	if got := attempt(alice); got.Code != 1 || !strings.Contains(got.Err, "you already have 2 connections") {
		t.Errorf("alice's third: exit %d, %q", got.Code, got.Err)
	}
	hold(bob)
	if got := attempt(dave); got.Code != 1 || !strings.Contains(got.Err, "too many callers") {
		t.Errorf("a fourth user: exit %d, %q", got.Code, got.Err)
	}
	for _, uid := range []uint32{0, carol} {
		if got := attempt(uid); got.Code != 0 {
			t.Errorf("uid %d is locked out: %q", uid, got.Err)
		}
	}
	leave()
	eventually(t, "alice gets in again", func() bool { return attempt(alice).Code == 0 })
}

func TestAUsersFurtherConnectionsWait(t *testing.T) {
	s := newSite(t, func(s *site) { s.bounds.servedPerUID = 1 })
	s.uid.Store(alice)
	ctx, leave := context.WithCancel(t.Context())
	background(ctx, s.local(), nil, "wait")
	receive(t, s.tree.started)
	queued := background(t.Context(), s.local(), nil, "mark")
	eventually(t, "the second is queued", func() bool { return len(s.socket.ordinary) == 2 })
	if s.tree.marks.Load() != 0 {
		t.Error("it did not wait")
	}
	leave()
	if got := receive(t, queued); got != (result{}) || s.tree.marks.Load() != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestOrdinaryUsersArePaced(t *testing.T) {
	s := newSite(t, func(s *site) { s.bounds.commandRate, s.bounds.commandBurst = 0, 3 })
	s.uid.Store(alice)
	background(t.Context(), s.local(), strings.NewReader(strings.Repeat("mark\n", 10)))
	eventually(t, "the burst is spent", func() bool { return s.tree.marks.Load() >= 3 })
	s.uid.Store(0)
	run(t, s.local(), strings.Repeat("mark\n", 100))
	if got := s.tree.marks.Load(); got != 103 {
		t.Errorf("%d commands ran, want 3 of alice's and 100 of the admin's", got)
	}
}

func frame(kind wire.FrameKind, payload string) string {
	return string([]byte{byte(kind), 0, 0, byte(len(payload) >> 8), byte(len(payload))}) + payload
}

func TestBadRequestsAreRefused(t *testing.T) {
	s := newSite(t)
	const wait = `{"Version":1,"Command":"d2FpdA=="}`
	for sent, want := range map[string]string{
		"showq -r\n":                               "too large",
		frame(wire.FrameRequest, "{"):              "only the lanai command",
		frame(wire.FrameInput, wait):               "only the lanai command",
		frame(wire.FrameRequest, `{"Version":99}`): "another version",
		frame(wire.FrameRequest, wait) + strings.Repeat(frame(wire.FrameInput, "unasked"), 2): "the caller left",
	} {
		conn := s.dial("unix", s.opts.Socket)
		_, err := fmt.Fprint(conn, sent)
		must(t, err)
		if got := wantHangUp(t, conn); !strings.Contains(got, want) {
			t.Errorf("sent %q: got %q, want %q", sent, got, want)
		}
	}
}

func TestSilentCallerIsDropped(t *testing.T) {
	s := newSite(t, func(s *site) { s.bounds.requestTimeout = 20 * time.Millisecond })
	if got := wantHangUp(t, s.dial("unix", s.opts.Socket)); !strings.Contains(got, "timeout") {
		t.Errorf("got %q", got)
	}
}
