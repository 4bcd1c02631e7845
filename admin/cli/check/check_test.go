package check

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/conf"
	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched/gpu"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener := listen(t)
	defer listener.Close()
	return listener.Addr().String()
}

// bench is a sound site, for a test to spoil.
type bench struct {
	*testing.T
	dir     string
	server  *pbssim.Server
	extra   string // more TOML
	wake    string
	ssh     string
	options Options
}

func newBench(t *testing.T, trust pbssim.Trust) *bench {
	return newBenchWith(t, pbssim.Options{Trust: trust})
}

func newBenchWith(t *testing.T, o pbssim.Options) *bench {
	b := &bench{T: t, dir: t.TempDir(), wake: freeAddress(t), ssh: freeAddress(t)}
	must(t, os.Chmod(b.dir, 0o700))
	var err error
	o.Home = b.path("torque")
	b.server, err = pbssim.Start(o)
	must(t, err)
	t.Cleanup(func() { b.server.Close() })
	must(t, b.server.AddNode(pbssim.Node{Name: "n1", Cores: 8, Properties: []string{"fast"}}))
	b.options.Client = b.server.Config()
	b.options.Client.Hostname = "head"
	return b
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) write(name, text string, mode os.FileMode) {
	must(b.T, os.WriteFile(b.path(name), []byte(text), mode))
	must(b.T, os.Chmod(b.path(name), mode))
}

func (b *bench) mkdir(name string, mode os.FileMode) {
	must(b.T, os.Mkdir(b.path(name), mode))
	must(b.T, os.Chmod(b.path(name), mode))
}

func (b *bench) queue(name string, attrs ...string) {
	var set []pbsproto.Attr
	for pair := range slices.Chunk(attrs, 2) {
		set = append(set, pbsproto.Set(pair[0], pair[1]))
	}
	must(b.T, b.server.AddQueue(name, set...))
}

func (b *bench) gpuNode(name string, listed int, report gpu.Report) {
	must(b.T, b.server.AddNode(pbssim.Node{Name: name, Cores: 8, GPUs: listed, Varattr: report.Varattr()}))
}

func (b *bench) submit(job pbssim.Job) {
	_, err := b.server.Submit(job)
	must(b.T, err)
}

func (b *bench) check() *Report {
	b.write("lanai.toml", fmt.Sprintf(`state_dir = %q
torque.home = %q
torque.wake = %q
admin.listen = %q
admin.admin_keys = %q
admin.operator_keys = %q
admin.viewer_keys = %q
admin.client_keys = %q
%s`, b.path("state"), b.path("torque"), b.wake, b.ssh, b.path("admin.keys"), b.path("operator.keys"), b.path("viewer.keys"), b.path("client.keys"), b.extra), 0o644)
	report := &Report{}
	if config := report.Config(b.path("lanai.toml")); config != nil {
		report.Cluster(b.Context(), config, b.options)
	}
	if changes := b.server.Changes(); changes != 0 {
		b.Errorf("the check sent %d changes", changes)
	}
	return report
}

func (r *Report) troubles() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Level == OK })
}

func cards(count int) gpu.Report {
	report := gpu.Report{Source: gpu.FromProbe, Time: time.Now()}
	for i := range count {
		d := gpu.NewDevice(i)
		d.Product, d.Health = "Tesla T4", gpu.Healthy
		report.Devices = append(report.Devices, d)
	}
	return report
}

func TestEachTroubleIsFoundAloneWithItsMend(t *testing.T) {
	for _, c := range []struct {
		name       string
		spoil      func(*bench)
		level      Level
		text, mend string // DIR stands for the bench's folder
	}{
		{"a sound site", func(b *bench) {
			b.gpuNode("g1", 2, cards(2))
			b.gpuNode("c1", 0, cards(0))
			must(b.T, b.server.AddNode(pbssim.Node{Name: "bare", GPUs: 2}))
			b.queue("fast", "resources_default.neednodes", "fast", "acl_hosts", "n1")
			b.submit(pbssim.Job{Resources: "nodes=1:gpus=2"})
		}, OK, "", ""},
		{"an unknown key", func(b *bench) { b.extra = "torque.pol = '5s'" }, Fault, "line 9", ""},
		{"keys that anyone can replace", func(b *bench) { must(b.T, os.Chmod(b.dir, 0o777)) }, Fault, "anyone can change", "chmod go-w DIR"},
		{"keys that a group can change", func(b *bench) { b.write("viewer.keys", "", 0o664) }, Warning, "the group", "chmod g-w DIR/viewer.keys"},
		{"a line that is no key", func(b *bench) { b.write("admin.keys", "#\nhello\n", 0o600) }, Warning, "admin.keys:2", ""},
		{"state that anyone can read", func(b *bench) { b.mkdir("state", 0o755) }, Warning, "open to other users", "chmod 700 DIR/state"},
		{"state that anyone can write", func(b *bench) { b.mkdir("state", 0o777) }, Fault, "anyone can replace", "chmod 700 DIR/state"},
		{"state in a file", func(b *bench) { b.write("state", "", 0o600) }, Fault, "not a folder", ""},
		{"an open host key", func(b *bench) {
			b.mkdir("state", 0o700)
			b.write("state/ssh_host_ed25519_key", "", 0o644)
		}, Fault, "host key", "chmod 600 DIR/state/ssh_host_ed25519_key"},
		{"another scheduler", func(b *bench) { b.wake = listen(b.T).Addr().String() }, Fault, fmt.Sprintf("(pid %d)", os.Getpid()), ""},
		{"another scheduler, for monitor mode", func(b *bench) { b.wake, b.options.Monitor = listen(b.T).Addr().String(), true }, OK, "", ""},
		{"the SSH port taken", func(b *bench) { b.ssh = listen(b.T).Addr().String() }, Fault, "admin.listen", ""},
		{"no server", func(b *bench) { b.options.Client.Server = freeAddress(b.T) }, Fault, "Start pbs_server", ""},
		{"scheduling off", func(b *bench) { must(b.T, b.server.Set(pbsproto.Set("scheduling", "False"))) },
			Fault, "scheduling is off", "qmgr -c 'set server scheduling = true'"},
		{"no accounting log", func(b *bench) {
			b.extra = fmt.Sprintf("torque.accounting = %q", b.path("none"))
			must(b.T, b.server.Set(pbsproto.Set("keep_completed", "300")))
		}, Warning, "torque.accounting", ""},
		{"a queue's property on no node", func(b *bench) { b.queue("q", "resources_default.neednodes", "slow") },
			Fault, "neednodes = slow", "qmgr -c 'unset queue q resources_default.neednodes'"},
		{"a queue's property from the configuration", func(b *bench) {
			b.queue("q", "resources_default.neednodes", "slow")
			b.extra = "node.n1.properties = ['slow']"
		}, OK, "", ""},
		{"a queue's hosts gone", func(b *bench) { b.queue("q", "acl_hosts", "old1") }, Fault, "acl_hosts = old1", "qmgr -c 'unset queue q acl_hosts'"},
		{"a stopped queue with jobs", func(b *bench) {
			b.queue("batch", "started", "False")
			b.submit(pbssim.Job{})
		}, Warning, "stopped", "qmgr -c 'set queue batch started = true'"},
		{"a node that is down", func(b *bench) { must(b.T, b.server.AddNode(pbssim.Node{Name: "n2", State: "down"})) }, Warning, "n2: down", ""},
		{"a section for no node", func(b *bench) { b.extra = "node.n9.max_jobs = 1" }, Warning, "matches no node", ""},
		{"a job over a limit", func(b *bench) {
			b.extra = "user.alice.max_cores = 2"
			b.submit(pbssim.Job{Resources: "nodes=1:ppn=4"})
		}, Warning, "will never start", ""},
		{"more GPUs than listed", func(b *bench) {
			b.gpuNode("g1", 0, cards(4))
			b.gpuNode("g2", 0, cards(4))
		}, Warning, "g[1-2]: the nodes file has gpus=0", "qmgr -c 'set node g1 gpus = 4'\nqmgr -c 'set node g2 gpus = 4'"},
		{"fewer GPUs than listed", func(b *bench) { b.gpuNode("g1", 4, cards(2)) }, Warning, "stop pbs_server", ""},
		{"no GPUs where some are listed", func(b *bench) { b.gpuNode("g1", 4, cards(0)) }, Warning, "finds 0", ""},
		{"a broken driver", func(b *bench) { b.gpuNode("g1", 4, gpu.Broken(time.Now(), "version mismatch")) }, Warning, "mismatch", ""},
		{"a stale report", func(b *bench) {
			old := cards(8)
			old.Time = old.Time.Add(-time.Hour)
			b.gpuNode("g1", 4, old)
		}, Warning, "too old", ""},
		{"a sick GPU", func(b *bench) {
			report := cards(2)
			report.Devices[1].Health, report.Devices[1].Cause = gpu.Sick, "lost"
			b.gpuNode("g1", 2, report)
		}, Warning, "GPU 1 is sick", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t, pbssim.TrustEveryone)
			c.spoil(b)
			got := b.check().troubles()
			if c.level == OK {
				if len(got) > 0 {
					t.Errorf("found %+v", got)
				}
				return
			}
			if len(got) != 1 || got[0].Level != c.level || !strings.Contains(got[0].Text, c.text) ||
				strings.Join(got[0].Mend, "\n") != strings.ReplaceAll(c.mend, "DIR", quote(b.dir)) {
				t.Errorf("found %+v\nwant one %s with %q, mended by %q", got, c.level, c.text, c.mend)
			}
		})
	}
}

func TestNoManager(t *testing.T) {
	b := newBench(t, pbssim.TrustNames)
	b.options.Client.User, b.options.Client.Auth = "maui", pbsproto.AuthNone
	b.submit(pbssim.Job{Resources: "nodes=1"})
	got := b.check().troubles()
	if len(got) != 1 || !slices.Equal(got[0].Mend, []string{"qmgr -c 'set server managers += maui@head'"}) {
		t.Errorf("found %+v", got)
	}
}

func TestOtherPeoplesTextStaysText(t *testing.T) {
	if got := qmgr("set node %s gpus = 2", "n1; delete node n2"); got != nil {
		t.Errorf("got the command %q", got)
	}
	var report Report
	report.add(Fault, "files", "a\x1b[2J\nb", "chmod 700 "+quote("it's $HOME"))
	var out strings.Builder
	must(t, report.WriteText(&out))
	if !strings.Contains(out.String(), "a?[2J?b\n") || !strings.Contains(out.String(), `'it'\''s $HOME'`) {
		t.Errorf("got %q", &out)
	}
}

func TestTheDefaultsNeedNoFile(t *testing.T) {
	if _, err := os.Stat(conf.DefaultPath); err == nil {
		t.Skip("lanai is installed here")
	}
	var report Report
	if report.Config("") == nil || report.Config(filepath.Join(t.TempDir(), "none.toml")) != nil {
		t.Errorf("only a file that is named must exist: %+v", report)
	}
}
