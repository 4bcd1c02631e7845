package server

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"lanai/admin"
	"lanai/admin/client"
)

const promptText = "lanai> "

// patience only keeps a broken test from hanging.
const patience = 30 * time.Second

// testCommands is a command tree that shows what it was given.
type testCommands struct {
	started chan string // each "wait", as it begins
	stopped chan string // and as it is cancelled
	marks   atomic.Int32
}

func (c *testCommands) Run(ctx context.Context, call admin.Call) int {
	say := func(text string) { _, _ = io.WriteString(call.Stdout, text) }
	switch call.Args[0] {
	case "whoami":
		say(fmt.Sprintf("%s|%s|%s|%s\n", call.Caller.Role, call.Caller.Via, call.Caller.User, call.Caller.Name))
	case "echo":
		say(fmt.Sprintf("%q\n", call.Args[1:]))
	case "mark":
		c.marks.Add(1)
	case "cat":
		_, _ = io.Copy(call.Stdout, call.Stdin)
	case "fail":
		_, _ = io.WriteString(call.Stderr, "it failed\n")
		return 3
	case "lines":
		count, _ := strconv.Atoi(call.Args[1])
		for i := range count {
			if _, err := fmt.Fprintf(call.Stdout, "%-79d\n", i); err != nil {
				return 1
			}
		}
	case "terminal":
		if call.Terminal == nil {
			say("no terminal\n")
		} else {
			say(fmt.Sprintf("%s %v nocolor=%t\n", call.Terminal.Term, call.Terminal.Size, call.Terminal.NoColor))
		}
	case "wait":
		say("waiting\n")
		c.started <- call.Caller.Name
		<-ctx.Done()
		c.stopped <- call.Caller.Name
		return 1
	case "view":
		view(ctx, call.Terminal, say)
	case "panic":
		panic("a bug")
	default:
		_, _ = fmt.Fprintf(call.Stderr, "unknown command %q\n", call.Args[0])
		return 2
	}
	return 0
}

// view reads keys in a goroutine that outlives it, as terminal libraries do.
func view(ctx context.Context, terminal *admin.Terminal, say func(string)) {
	keys := make(chan string, 16)
	go func() {
		buf := make([]byte, 256)
		for {
			n, err := terminal.Keys.Read(buf)
			if err != nil {
				return
			}
			keys <- string(buf[:n])
		}
	}()
	say("view open\n")
	defer say("view closed\n")
	for {
		select {
		case <-ctx.Done():
			return
		case size := <-terminal.Resized:
			say(fmt.Sprintf("size %v\n", size))
		case key := <-keys:
			if key == "q" {
				return
			}
			say(fmt.Sprintf("key %q\n", key))
		}
	}
}

func (c *testCommands) Complete(caller admin.Caller, words []string) []string {
	switch {
	case len(words) == 1:
		return []string{"echo", "whoami", "wait"}
	case words[len(words)-2] == "role":
		return []string{caller.Role.String()}
	}
	return []string{"node01", "node02", "two words", "bad\x1b[2J"}
}

// transcript collects output that is written while a test reads it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
	seen int
}

func (o *transcript) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// expect waits for want to follow whatever was last expected.
func (o *transcript) expect(t testing.TB, want string) {
	t.Helper()
	var at int
	if !poll(func() bool { at = strings.Index(o.String()[o.seen:], want); return at >= 0 }) {
		rest := o.String()[o.seen:]
		t.Fatalf("waited in vain for %q; got %q", want, rest[max(len(rest)-2000, 0):])
	}
	o.seen += at + len(want)
}

func poll(done func() bool) bool {
	for giveUp := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			return false
		}
	}
	return true
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("waited in vain until %s", what)
	}
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("waited in vain on a channel")
	}
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error = %v, want one with %q", err, part)
	}
}

func writeFile(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
}

// shortTempDir leaves room in a socket's path, which t.TempDir may not.
func shortTempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "admin")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

type testKey struct {
	ssh.Signer
	private ed25519.PrivateKey
}

func newKey(t testing.TB) testKey {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return testKey{signer, private}
}

func keyLine(key ssh.PublicKey, comment string) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " " + comment + "\n"
}

func (k testKey) line(comment string) string { return keyLine(k.PublicKey(), comment) }

func (k testKey) save(t testing.TB, path string) string {
	block, err := ssh.MarshalPrivateKey(k.private, "")
	must(t, err)
	writeFile(t, path, string(pem.EncodeToMemory(block)))
	return path
}

// site is a server on loopback, with a key for each role.
type site struct {
	*Server
	t                       testing.TB
	dir                     string
	opts                    Options
	bounds                  limits
	admin, operator, viewer testKey
	tree                    *testCommands
	logged                  *transcript
	uid                     atomic.Uint32 // if set, whom the socket's next caller is taken for
	stop                    func()
}

var testLogins = map[uint32]string{70001: "alice", 70002: "bob", 70003: "carol", 70004: "dave"}

func newSite(t testing.TB, changes ...func(*site)) *site {
	dir := shortTempDir(t)
	s := &site{t: t, dir: dir, bounds: defaultLimits, admin: newKey(t), operator: newKey(t), viewer: newKey(t), logged: &transcript{}}
	s.tree = &testCommands{started: make(chan string, 64), stopped: make(chan string, 64)}
	s.bounds.recheck = 20 * time.Millisecond
	s.opts = Options{
		Listen:   "127.0.0.1:0",
		Socket:   filepath.Join(dir, "run", "lanai.sock"),
		StateDir: filepath.Join(dir, "state"),
		Greeting: "Welcome.",
		Log:      slog.New(slog.NewTextHandler(s.logged, nil)),
		Access: admin.Access{
			AdminKeys:    filepath.Join(dir, "admin.keys"),
			OperatorKeys: filepath.Join(dir, "operator.keys"),
			ViewerKeys:   filepath.Join(dir, "viewer.keys"),
			ClientKeys:   filepath.Join(dir, "client.keys"),
		},
	}
	writeFile(t, s.opts.Access.AdminKeys, s.admin.line("ada"))
	writeFile(t, s.opts.Access.OperatorKeys, s.operator.line("otto"))
	writeFile(t, s.opts.Access.ViewerKeys, s.viewer.line("vera"))
	for _, change := range changes {
		change(s)
	}
	s.start()
	return s
}

func (s *site) start() {
	server, err := listen(s.opts, s.bounds)
	must(s.t, err)
	s.Server = server
	s.socket.peerUID = func(conn net.Conn) (uint32, error) {
		if uid := s.uid.Load(); uid != 0 {
			return uid, nil
		}
		return peerUID(conn)
	}
	s.socket.logins.lookup = func(uid uint32) (string, error) { return testLogins[uid], nil }

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- server.Serve(ctx, s.tree) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		must(s.t, receive(s.t, done))
	})
	s.t.Cleanup(s.stop)
}

func (s *site) local() client.Local { return client.Local{Socket: s.opts.Socket} }

func (s *site) remote(key ssh.Signer) client.Remote {
	return client.Remote{Host: s.SSHAddr(), Signer: key, HostKey: s.HostKey()}
}

// everyWay runs a test over the socket, over SSH, and from a client host.
func everyWay(t *testing.T, test func(t *testing.T, s *site, c client.Client)) {
	t.Run("socket", func(t *testing.T) { s := newSite(t); test(t, s, s.local()) })
	t.Run("ssh", func(t *testing.T) { s := newSite(t); test(t, s, s.remote(s.admin)) })
	t.Run("relay", func(t *testing.T) { s := newSite(t); test(t, s, newClientHost(s)) })
}

type result struct {
	Code     int
	Out, Err string
}

func try(ctx context.Context, c client.Client, stdin io.Reader, args ...string) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var out, errs strings.Builder
	code, err := c.Run(ctx, args, client.Stdio{In: stdin, Out: &out, Err: &errs})
	return result{code, out.String(), errs.String()}, err
}

func run(t testing.TB, c client.Client, stdin string, args ...string) result {
	t.Helper()
	got, err := try(t.Context(), c, strings.NewReader(stdin), args...)
	must(t, err)
	return got
}

func roleOf(t testing.TB, c client.Client) string {
	t.Helper()
	role, _, _ := strings.Cut(run(t, c, "", "whoami").Out, "|")
	return role
}

// background runs a command until ctx ends.
func background(ctx context.Context, c client.Client, stdin io.Reader, args ...string) <-chan result {
	done := make(chan result, 1)
	go func() {
		got, err := try(ctx, c, stdin, args...)
		if err != nil {
			got.Err += err.Error()
		}
		done <- got
	}()
	return done
}

func (s *site) clientConfig(keys ...ssh.Signer) *ssh.ClientConfig {
	return &ssh.ClientConfig{User: "admin", Auth: []ssh.AuthMethod{ssh.PublicKeys(keys...)}, HostKeyCallback: ssh.FixedHostKey(s.HostKey())}
}

// login connects as any other SSH program would.
func (s *site) login(keys ...ssh.Signer) *ssh.Client {
	s.t.Helper()
	conn, err := ssh.Dial("tcp", s.SSHAddr(), s.clientConfig(keys...))
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func newSession(t testing.TB, conn *ssh.Client) *ssh.Session {
	t.Helper()
	session, err := conn.NewSession()
	must(t, err)
	return session
}

func outputOf(t testing.TB, session *ssh.Session, command string) string {
	t.Helper()
	out, err := session.Output(command)
	must(t, err)
	return string(out)
}

func (s *site) dial(network, address string) net.Conn {
	s.t.Helper()
	conn, err := net.Dial(network, address)
	must(s.t, err)
	must(s.t, conn.SetDeadline(time.Now().Add(patience)))
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// wantHangUp reads until the server closes conn, and returns what it said.
func wantHangUp(t testing.TB, conn net.Conn) string {
	t.Helper()
	said, err := io.ReadAll(conn)
	if os.IsTimeout(err) {
		t.Fatal("the server kept the connection open")
	}
	return string(said)
}

func waitClosed(t testing.TB, conn *ssh.Client) {
	t.Helper()
	closed := make(chan error, 1)
	go func() { closed <- conn.Wait() }()
	_ = receive(t, closed)
}
