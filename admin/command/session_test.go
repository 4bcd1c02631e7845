package command_test

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"lanai/admin"
	"lanai/admin/cli"
	"lanai/admin/server"
	"lanai/pbsproto/pbssim"
	"lanai/sched/units"
)

var update = flag.Bool("update", false, "rewrite the expected output and the manual")

func TestMain(m *testing.M) {
	program := func() { os.Exit(cli.Main()) }
	testscript.Main(m, map[string]func(){"lanai": program, "showq": program})
}

// TestSessions runs the scripts in testdata/sessions, in which lanai is the whole program.
func TestSessions(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/sessions",
		UpdateScripts: *update,
		Setup:         setUpSession,
		Cmds:          map[string]func(*testscript.TestScript, bool, []string){"site": siteVerb, "as": asVerb},
	})
}

// A session is a site with its ways in.
//
// The kernel tells the socket the test's own uid, which is always an admin. So
// each other login has a socket of its own, on which the test names the caller.
type session struct {
	*site
	sshAddr string
	servers sync.WaitGroup
	cancel  func()
}

var logins = map[string]admin.Role{"alice": admin.User, "bob": admin.User, "dave": admin.User, "viewer": admin.Viewer, "operator": admin.Operator}

type sessionKey struct{}

func setUpSession(env *testscript.Env) error {
	// A socket's path is too short for the script's own folder.
	dir, err := os.MkdirTemp("", "lanai")
	if err != nil {
		return err
	}
	s := &session{cancel: func() {}}
	if s.site, err = newSite(dir); err != nil {
		return err
	}
	env.Defer(func() {
		s.closeDoors()
		if err := errors.Join(s.close(), os.RemoveAll(dir)); err != nil {
			env.T().Fatal(err)
		}
	})
	env.Values[sessionKey{}] = s
	env.Setenv("SITE", dir)
	env.Setenv("LANAI_SOCKET", s.path("admin.sock"))
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	for _, role := range []string{"admin", "operator", "viewer", "stranger"} {
		if err := s.makeKey(role); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) makeKey(role string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return err
	}
	line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " " + role + "@desk\n"
	return errors.Join(
		os.MkdirAll(s.path(role+"/.ssh"), 0o700),
		os.WriteFile(s.path(role+"/.ssh/id_ed25519"), pem.EncodeToMemory(block), 0o600),
		os.WriteFile(s.path(role+".keys"), []byte(line), 0o600),
	)
}

type namedCaller struct {
	admin.Commands
	caller admin.Caller
}

func (n namedCaller) Run(ctx context.Context, call admin.Call) int {
	call.Caller = n.caller
	return n.Commands.Run(ctx, call)
}

func (s *session) openDoors() error {
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	serve := func(o server.Options, commands admin.Commands) (*server.Server, error) {
		o.StateDir = s.path("state")
		server, err := server.Listen(o)
		if err == nil {
			s.servers.Go(func() { _ = server.Serve(ctx, commands) })
		}
		return server, err
	}
	for name, role := range logins {
		caller := admin.Caller{Name: name, User: name, Role: role, Via: admin.ViaSocket}
		if _, err := serve(server.Options{Socket: s.path(name + ".sock")}, namedCaller{s.tree, caller}); err != nil {
			return err
		}
	}
	server, err := serve(server.Options{Listen: "127.0.0.1:0", Socket: s.path("admin.sock"), Access: admin.Access{
		AdminKeys: s.path("admin.keys"), OperatorKeys: s.path("operator.keys"), ViewerKeys: s.path("viewer.keys"),
	}}, s.tree)
	if err != nil {
		return err
	}
	s.sshAddr = server.SSHAddr()
	homes, err := filepath.Glob(s.path("*/.ssh"))
	for _, home := range homes {
		err = errors.Join(err, os.WriteFile(filepath.Join(home, "known_hosts"), []byte(knownhosts.Line([]string{s.sshAddr}, server.HostKey())+"\n"), 0o600))
	}
	return err
}

func (s *session) closeDoors() {
	s.cancel()
	s.servers.Wait()
}

// asVerb is "as LOGIN" for the socket, and "as ROLE ssh" for that role's key.
func asVerb(ts *testscript.TestScript, _ bool, args []string) {
	s := ts.Value(sessionKey{}).(*session)
	ts.Setenv("LANAI_HOST", "")
	ts.Setenv("LANAI_SOCKET", s.path(args[0]+".sock"))
	if len(args) > 1 {
		ts.Setenv("LANAI_HOST", s.sshAddr)
		ts.Setenv("HOME", s.path(args[0]))
	}
}

// siteVerb makes things happen on the cluster.
func siteVerb(ts *testscript.TestScript, _ bool, args []string) {
	s := ts.Value(sessionKey{}).(*session)
	ts.Check(s.do(args[0], args[1:]))
	if _, port, found := strings.Cut(s.sshAddr, ":"); found {
		ts.Setenv("PORT", port)
	}
}

func (s *session) do(verb string, args []string) error {
	switch verb {
	case "start", "monitor":
		s.closeDoors()
		return errors.Join(s.start(verb == "monitor"), s.openDoors())
	case "fill":
		return s.fill()
	case "settle":
		return s.settle()
	case "submit": // USER QUEUE RESOURCES [NAME [ACCOUNT]], the last two with Go's escapes
		args = append(args, "job", "")
		name, err := strconv.Unquote(`"` + args[3] + `"`)
		if err != nil {
			return err
		}
		job := pbssim.Job{User: args[0], Queue: args[1], Resources: args[2], Name: name}
		if len(args) > 6 {
			job.Account = args[4]
		}
		return s.submit(job)
	case "advance":
		d, err := units.ParseDuration(args[0])
		return errors.Join(err, s.advance(time.Duration(d)*time.Second))
	case "end":
		status, err := strconv.Atoi(args[1])
		return errors.Join(err, s.sim.End(args[0]+".head", status), s.settle())
	case "node": // NAME STATE NOTE
		return errors.Join(s.sim.UpdateNode(args[0], func(n *pbssim.Node) { n.State, n.Note = args[1], args[2] }), s.settle())
	case "configure":
		text, err := os.ReadFile(s.path("lanai.toml"))
		return errors.Join(err, os.WriteFile(s.path("lanai.toml"), fmt.Appendf(text, "%s\n", strings.Join(args, "\n")), 0o644))
	case "torque-down":
		s.sim.Stop()
		if s.daemon != nil && s.settle() == nil {
			return errors.New("a stopped server was read")
		}
		return nil
	case "torque-up":
		return errors.Join(s.sim.Restart(), s.settle())
	case "unchanged":
		if n := s.sim.Changes(); n > 0 {
			return fmt.Errorf("Torque was sent %d changes", n)
		}
		return nil
	case "await-socket":
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			if _, err := os.Stat(s.path("admin.sock")); err == nil {
				return nil
			}
		}
	}
	return fmt.Errorf("site %s failed", verb)
}
