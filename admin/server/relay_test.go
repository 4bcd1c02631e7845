package server

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"lanai/admin"
	"lanai/admin/client"
	"lanai/admin/internal/wire"
)

// clientHost is a relay to a site.
type clientHost struct {
	client.Local
	key  testKey
	head *client.Head
	uid  atomic.Uint32 // whom the next caller is taken for
}

// newClientHost starts the relay of a host that the site has admitted.
func newClientHost(s *site) *clientHost {
	dir := shortTempDir(s.t)
	h := &clientHost{Local: client.Local{Socket: filepath.Join(dir, "lanai.sock")}, key: newKey(s.t)}
	h.head = &client.Head{Host: s.SSHAddr(), Signer: h.key, KeyFile: filepath.Join(dir, "head.pub"), Log: slog.New(slog.DiscardHandler)}
	writeFile(s.t, s.opts.Access.ClientKeys, h.key.line("login1"))
	relay, err := ListenRelay(h.Socket, h.head, nil)
	must(s.t, err)
	relay.server.socket.peerUID = func(net.Conn) (uint32, error) { return h.uid.Load(), nil }
	relay.server.socket.logins.lookup = func(uid uint32) (string, error) { return testLogins[uid], nil }
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- relay.Serve(ctx) }()
	s.t.Cleanup(func() {
		stop()
		must(s.t, receive(s.t, done))
	})
	return h.as(alice)
}

func (h *clientHost) as(uid uint32) *clientHost {
	h.uid.Store(uid)
	return h
}

func wantRefusal(t *testing.T, c client.Client, part string) {
	t.Helper()
	if got := run(t, c, "", "echo", strings.Repeat("x", 1<<20)); got.Code != 1 || got.Out != "" || !strings.Contains(got.Err, part) {
		t.Errorf("exit %d, %q; want a refusal with %q", got.Code, got.Err, part)
	}
}

func TestAClientHostVouchesOnlyForOrdinaryUsers(t *testing.T) {
	s := newSite(t, func(s *site) {
		s.opts.Access.Admins, s.opts.Access.Operators, s.opts.Access.Viewers = []string{"bob", "root"}, []string{"carol"}, []string{"dave", "*"}
	})
	h := newClientHost(s)
	for uid, want := range map[uint32]string{
		alice:    "user|relay|alice|alice@127.0.0.1\n",
		bob:      "user|relay|bob|bob@127.0.0.1\n",
		carol:    "user|relay|carol|carol@127.0.0.1\n",
		dave:     "user|relay|dave|dave@127.0.0.1\n",
		nameless: "user|relay||uid 70005@127.0.0.1\n",
		0:        "user|relay||root@127.0.0.1\n",
	} {
		if got := run(t, h.as(uid), "", "whoami").Out; got != want {
			t.Errorf("uid %d: got %q, want %q", uid, got, want)
		}
	}
}

func TestTheHeadChecksWhatAClientHostSays(t *testing.T) {
	s := newSite(t)
	h := newClientHost(s)
	for _, user := range []wire.RelayedUser{{UID: 0, Login: "toor"}, {UID: alice, Login: "root"}} {
		conn, err := h.head.Open(t.Context(), user)
		must(t, err)
		must(t, wire.WriteFrame(conn, wire.FrameRequest, []byte(`{"Version":1,"Command":"d2hvYW1p"}`)))
		if said, _ := io.ReadAll(conn); !strings.Contains(string(said), "user|relay||") {
			t.Errorf("%+v: %q", user, said)
		}
	}
	for _, login := range []string{"alice\nbob", strings.Repeat("a", maxLogin+1)} {
		_, err := h.head.Open(t.Context(), wire.RelayedUser{UID: alice, Login: login})
		wantError(t, err, "not a login")
	}

	asAlice := ssh.Marshal(wire.RelayedUser{UID: alice, Login: "alice"})
	conn := s.login(h.key)
	_, _, err := conn.OpenChannel(wire.RelayChannel, asAlice)
	must(t, err)
	_, _, err = conn.OpenChannel(wire.RelayChannel, asAlice)
	wantError(t, err, "one caller")

	_, _, err = s.login(s.viewer).OpenChannel(wire.RelayChannel, asAlice)
	wantError(t, err, "not as a client host's")

	writeFile(t, s.opts.Access.AdminKeys, h.key.line("listed by mistake"))
	_, err = s.login(h.key).NewSession()
	wantError(t, err, "no role of its own")
}

func TestAdmissionIsTakenBack(t *testing.T) {
	s := newSite(t)
	h := newClientHost(s)
	waiting := background(t.Context(), h, nil, "wait")
	receive(t, s.tree.started)
	writeFile(t, s.opts.Access.ClientKeys, "")
	if got := receive(t, waiting); got.Code != 1 || !strings.Contains(got.Err, "no longer admitted") {
		t.Errorf("the open command: %+v", got)
	}
	wantRefusal(t, h, "has not admitted this host")

	writeFile(t, s.opts.Access.ClientKeys, `from="10.9.0.0/16" `+h.key.line("login1"))
	wantRefusal(t, h, "has not admitted this host")
}

func TestAClientKeyAloneOpensThePort(t *testing.T) {
	s := newSite(t, func(s *site) { s.opts.Access = admin.Access{ClientKeys: s.opts.Access.ClientKeys} })
	if address := s.SSHAddr(); address != "" {
		t.Errorf("%s is open before any host is admitted", address)
	}
	writeFile(t, s.opts.Access.ClientKeys, newKey(t).line("login1"))
	eventually(t, "the port opens", func() bool { return s.SSHAddr() != "" })
}

func TestRelayWhenTheHeadGoesDown(t *testing.T) {
	s := newSite(t)
	h := newClientHost(s)
	waiting := background(t.Context(), h, nil, "wait")
	receive(t, s.tree.started)
	must(t, s.Close())
	if got := receive(t, waiting); got.Code != 1 || !strings.Contains(got.Err, "was lost") && !strings.Contains(got.Err, "stopping") {
		t.Errorf("the open command: %+v", got)
	}
	s.stop()
	wantRefusal(t, h, "cannot reach the scheduler on "+h.head.Host+": it is down")

	s.opts.Listen = h.head.Host
	s.start()
	if role := roleOf(t, h); role != "user" {
		t.Errorf("after a restart: %q", role)
	}
}

func TestRelayTriesAgainWhenItsLoginIsDropped(t *testing.T) {
	s := newSite(t)
	h := newClientHost(s)
	front, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer front.Close()
	go func() {
		if dropped, err := front.Accept(); err == nil {
			_ = dropped.Close()
		}
		if conn, err := front.Accept(); err == nil {
			s.ssh.handle(t.Context(), conn)
		}
	}()
	eventually(t, "the site serves", func() bool { return roleOf(t, s.local()) == "admin" })
	head := &client.Head{Host: front.Addr().String(), Signer: h.key, KeyFile: h.head.KeyFile, Log: h.head.Log}
	_, err = head.Open(t.Context(), wire.RelayedUser{UID: alice, Login: "alice"})
	must(t, err)
}

func TestRelayKeepsTheHeadsKey(t *testing.T) {
	s := newSite(t)
	h := newClientHost(s)
	roleOf(t, h)
	if saved, _ := os.ReadFile(h.head.KeyFile); string(saved) != string(ssh.MarshalAuthorizedKey(s.HostKey())) {
		t.Errorf("it saved %q", saved)
	}
	writeFile(t, h.head.KeyFile, newKey(t).line("another head"))
	wantRefusal(t, h, "someone may be posing as it")
	writeFile(t, h.head.KeyFile, "")
	wantRefusal(t, h, "holds no public key")

	// An image may be read-only.
	must(t, os.Remove(h.head.KeyFile))
	must(t, os.Symlink("/nonexistent/head.pub", h.head.KeyFile))
	roleOf(t, h)
	s.stop()
	s.opts.Listen, s.opts.StateDir = h.head.Host, t.TempDir()
	s.start()
	wantRefusal(t, h, "someone may be posing as it")
}

func TestOneRelayedCallerCannotShutOutTheRest(t *testing.T) {
	s := newSite(t, func(s *site) {
		s.bounds.connsPerUID, s.bounds.perClientHost.connected, s.bounds.ordinaryConns = 2, 3, 1
	})
	h := newClientHost(s)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	hold := func(uid uint32) {
		background(ctx, h.as(uid), nil, "wait")
		receive(t, s.tree.started)
	}
	hold(alice)
	hold(alice)
	wantRefusal(t, h.as(alice), "you already have 2 connections")
	hold(bob)
	wantRefusal(t, h.as(carol), "too many callers from this host")

	// The same key at another address is another host.
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).Dial("tcp", s.SSHAddr())
	must(t, err)
	defer conn.Close()
	link, _, _, err := ssh.NewClientConn(conn, "", s.clientConfig(h.key))
	must(t, err)
	channel, _, err := link.OpenChannel(wire.RelayChannel, ssh.Marshal(wire.RelayedUser{UID: carol, Login: "carol"}))
	must(t, err)
	must(t, wire.WriteFrame(channel, wire.FrameRequest, []byte(`{"Version":1,"Command":"d2hvYW1p"}`)))
	if said, _ := io.ReadAll(channel); !strings.Contains(string(said), "carol@127.0.0.2") {
		t.Errorf("from another host: %q", said)
	}

	s.uid.Store(alice)
	if role := roleOf(t, s.local()); role != "user" {
		t.Errorf("on the head node, alice is %q", role)
	}
	leave()
	eventually(t, "carol gets in", func() bool { return roleOf(t, h.as(carol)) == "user" })
}

func TestRelayedCommandsArePaced(t *testing.T) {
	for name, limit := range map[string]func(*site){
		"user": func(s *site) { s.bounds.commandRate, s.bounds.commandBurst = 0, 3 },
		"host": func(s *site) { s.bounds.perClientHost.commandRate, s.bounds.perClientHost.commandBurst = 0, 3 },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, limit)
			background(t.Context(), newClientHost(s), strings.NewReader(strings.Repeat("mark\n", 10)))
			eventually(t, "the burst is spent", func() bool { return s.tree.marks.Load() >= 3 })
			run(t, s.local(), strings.Repeat("mark\n", 100))
			if got := s.tree.marks.Load(); got != 103 {
				t.Errorf("%d commands ran, want 3 of alice's and 100 of the admin's", got)
			}
		})
	}
}

func TestAClientHostThatBringsNoCallerIsDropped(t *testing.T) {
	s := newSite(t, func(s *site) { s.bounds.loginTimeout = time.Second })
	waitClosed(t, s.login(newClientHost(s).key))
}

func TestOnlyUnusedQuotasAreForgotten(t *testing.T) {
	all := newQuotas[string](quotaSize{connected: 1, commandBurst: 1})
	all.connect("connected")
	spent, _ := all.connect("spent")
	spent.commands.Allow()
	spent.disconnect()
	for i := range 1000 {
		q, _ := all.connect(fmt.Sprint(i))
		q.disconnect()
	}
	if _, ok := all.connect("connected"); ok || all.held["spent"] != spent || len(all.held) > 10 {
		t.Errorf("it holds %v", all.held)
	}
}
