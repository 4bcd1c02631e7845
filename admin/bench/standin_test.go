package bench

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"lanai/pbsproto/pbssim"
	"lanai/sched"
)

// site is the real program, scheduling the stand-in server.
type site struct {
	b      *testing.B
	dir    string
	server *pbssim.Server
	ssh    string
	daemon *exec.Cmd
}

func newSite(b *testing.B, nodes int) *site {
	setting(b, "LANAI_BINARY")
	dir, err := os.MkdirTemp("", "lanai") // short enough for a socket's path
	must(b, err)
	b.Cleanup(func() { os.RemoveAll(dir) })
	s, wake := &site{b: b, dir: dir, ssh: freeAddress(b)}, freeAddress(b)
	s.server, err = pbssim.Start(pbssim.Options{Home: s.path("torque"), WakeAddr: wake})
	must(b, err)
	b.Cleanup(func() { s.stop(); s.server.Close() })
	for i := range nodes {
		must(b, s.server.AddNode(pbssim.Node{Name: fmt.Sprint("n", i), Cores: int(gpuNode.Cores), GPUs: int(gpuNode.GPUs), Memory: int64(gpuNode.Memory / sched.MB << 20)}))
	}

	public, private, err := ed25519.GenerateKey(nil)
	must(b, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(b, err)
	key, err := ssh.NewPublicKey(public)
	must(b, err)
	writeFile(b, s.path("key"), pem.EncodeToMemory(block))
	writeFile(b, s.path("admin.keys"), ssh.MarshalAuthorizedKey(key))
	writeFile(b, s.path("lanai.toml"), fmt.Appendf(nil, `state_dir = '%[1]s/state'
torque = {server = '%[2]s', home = '%[1]s/torque', wake = '%[3]s'}
admin = {listen = '%[4]s', socket = '%[1]s/socket', admin_keys = '%[1]s/admin.keys', operator_keys = '%[1]s/none', viewer_keys = '%[1]s/none', client_keys = '%[1]s/none'}
qos.high.priority = 100
user.limited.max_jobs = 0
user."*".qos = ["high"]
`, dir, s.server.Addr(), wake, s.ssh))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func writeFile(b *testing.B, path string, content []byte) string {
	must(b, os.WriteFile(path, content, 0o600))
	return path
}

func freeAddress(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (s *site) submit(jobs []job) {
	for _, j := range jobs {
		_, err := s.server.Submit(pbssim.Job{User: j.user, Resources: j.text()})
		must(s.b, err)
	}
}

// start returns once lanai answers with a plan of the whole cluster.
func (s *site) start() {
	log, err := os.Create(s.path("log"))
	must(s.b, err)
	defer log.Close()
	s.daemon = exec.Command(setting(s.b, "LANAI_BINARY"), "serve", "--config", s.path("lanai.toml"))
	s.daemon.Stderr = log
	must(s.b, s.daemon.Start())
	await(s.b, "lanai has planned", 5*time.Millisecond, func() bool {
		if _, err := os.Stat(s.path("socket")); err != nil {
			return false
		}
		var status struct{ Nodes int }
		answer, err := exec.Command(s.daemon.Path, "diagnose", "-S", "--json", s.overSocket()[0]).Output()
		return err == nil && json.Unmarshal(answer, &status) == nil && status.Nodes > 0
	})
}

func (s *site) stop() {
	if s.daemon != nil {
		must(s.b, s.daemon.Process.Signal(syscall.SIGTERM))
		must(s.b, s.daemon.Wait())
		s.daemon = nil
	}
}

func (s *site) overSocket() []string { return []string{"--socket=" + s.path("socket")} }

func (s *site) overSSH() []string {
	text, err := os.ReadFile(s.path("state/ssh_host_ed25519_key"))
	must(s.b, err)
	key, err := ssh.ParsePrivateKey(text)
	must(s.b, err)
	writeFile(s.b, s.path("known_hosts"), []byte(knownhosts.Line([]string{s.ssh}, key.PublicKey())+"\n"))
	return []string{"--host=" + s.ssh, "--keyfile=" + s.path("key"), "--known-hosts=" + s.path("known_hosts")}
}

// lanai runs the program, reads all that it prints, and returns the milliseconds that it took.
func lanai(b *testing.B, args ...string) float64 {
	var complaints bytes.Buffer
	cmd := exec.Command(setting(b, "LANAI_BINARY"), args...)
	cmd.Stdout, cmd.Stderr = io.Discard, &complaints
	return timed(func() {
		if err := cmd.Run(); err != nil {
			b.Fatalf("lanai %q: %v\n%s", args, err, &complaints)
		}
	})
}

// standInStartRate runs from the command that resumes scheduling to the last start, so planning is included.
func standInStartRate(b *testing.B, kind queueKind) float64 {
	const jobs = 10_000
	s := newSite(b, 1250)
	s.start()
	lanai(b, "schedctl", "-s", s.overSocket()[0])
	s.stop()
	s.submit(kind.jobs(jobs, oneNode))
	s.start()
	var starts atomic.Int64
	s.server.Before(func(request pbssim.Request, _ string) {
		if request == pbssim.RunJob || request == pbssim.AsyrunJob {
			starts.Add(1)
		}
	})
	took := timed(func() {
		lanai(b, "schedctl", "-r", s.overSocket()[0])
		await(b, "all jobs run", time.Millisecond, func() bool { return starts.Load() >= jobs && len(s.server.JobIDs("R")) == jobs })
	})
	if hazards := s.server.Hazards(); len(hazards) > 0 {
		b.Fatal(hazards)
	}
	return jobs * 1000 / took
}
