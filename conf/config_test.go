package conf

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lanai/sched"
)

func mustParse(t testing.TB, text string) *Config {
	t.Helper()
	c, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return c
}

func everything(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/everything.toml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var sameZone = cmp.Comparer(func(a, b *time.Location) bool { return a.String() == b.String() })

func TestEmptyFileGivesTheCoresDefaults(t *testing.T) {
	want := sched.DefaultPolicy()
	want.Zone = time.Local
	for _, text := range []string{"", Starter} {
		if diff := cmp.Diff(want, mustParse(t, text).Policy, sameZone); diff != "" {
			t.Error(diff)
		}
	}
}

func TestStartersExamplesLoad(t *testing.T) {
	c := mustParse(t, regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(Starter, "$1"))
	if len(c.Policy.Rules) != 3 || len(c.Policy.Standing) != 1 || c.Warnings != nil {
		t.Errorf("rules %v, reservations %v, warnings %v", c.Policy.Rules, c.Policy.Standing, c.Warnings)
	}
}

// A field that is added to the policy must get a key.
func TestEveryPolicyFieldHasAKey(t *testing.T) {
	c := mustParse(t, everything(t))
	for _, s := range c.Settings() {
		if strings.HasPrefix(s.Key, "priority.") && s.Default {
			var err error
			if c, err = c.With(s.Key, "7"); err != nil {
				t.Fatal(err)
			}
		}
	}
	var walk func(path string, values ...reflect.Value)
	walk = func(path string, values ...reflect.Value) {
		if kind := values[0].Type(); kind.Kind() == reflect.Struct {
			for i := range kind.NumField() {
				var fields []reflect.Value
				for _, v := range values {
					fields = append(fields, v.Field(i))
				}
				if name := kind.Field(i).Name; name != "Swap" && name != "Disk" && kind.Field(i).Type != reflect.TypeFor[sched.Limits]() {
					walk(path+"."+name, fields...)
				}
			}
			return
		}
		for _, v := range values {
			if !v.IsZero() {
				return
			}
		}
		t.Errorf("testdata/everything.toml does not set %s", path)
	}
	var rules []reflect.Value
	for _, rule := range c.Policy.Rules {
		rules = append(rules, reflect.ValueOf(*rule))
	}
	walk("Policy", reflect.ValueOf(*c.Policy))
	walk("Rule", rules...)
	walk("Limits", reflect.ValueOf(c.Policy.Rules[sched.Credential{Kind: sched.User, Name: "*"}].Limits))
	walk("Standing", reflect.ValueOf(*c.Policy.Standing[0]))
}

func TestValuesReachThePolicy(t *testing.T) {
	c := mustParse(t, everything(t))
	rule := func(kind sched.Kind, name string) sched.Rule {
		return c.Policy.RuleFor(sched.Credential{Kind: kind, Name: name})
	}
	for name, pair := range map[string][2]any{
		"torque": {c.Torque, Torque{
			Server: "head:15001", Home: "/srv/torque", Accounting: "/srv/acct", Poll: 90,
			CancelOverrun: true, OverrunGrace: 5400, PlaceholderUser: "daemon",
		}},
		"rates": {c.Policy.Fairshare.GPURates, []sched.GPURate{{Model: "a100", Cores: 16}, {Model: "t4", Cores: 2.5}, {Model: "*", Cores: 4}}},
		"limits": {rule(sched.User, "alice").Limits, sched.Limits{
			Jobs: sched.Bound{Set: true, Soft: 4, Hard: 8}, Cores: sched.Limit(sched.Unlimited), GPUs: sched.Limit(0),
			Memory: sched.Limit(1536 << 30), Nodes: sched.Limit(5), CoreSeconds: sched.Limit(3_600_000),
			GPUSeconds:  sched.Bound{Set: true, Soft: 86400, Hard: sched.Unlimited},
			WaitingJobs: sched.Limit(20), Walltime: sched.Limit(172800),
		}},
		"floor":       {*rule(sched.Group, "chem").Target, sched.Target{Percent: 20, Kind: sched.TargetFloor}},
		"per user":    {rule(sched.QueueKind, "debug").PerUser.Jobs, sched.Limit(2)},
		"user limits": {rule(sched.QOS, "high").UserLimits.GPUs, sched.Limit(16)},
		"standing": {*c.Policy.Standing[0], sched.Standing{
			Name: "weekend", Days: []time.Weekday{time.Friday, time.Saturday, time.Sunday, time.Wednesday},
			Start: 20 * sched.Hour, End: 30 * sched.Hour, Hosts: []string{"n08", "n09", "n10", "gpu1"},
			Properties: []string{"ib"}, Partition: "old", Count: 2,
			Each: sched.Resources{Cores: 4, GPUs: 1, Memory: 8 * sched.GB, Named: []sched.Named{{Name: "nvme", Count: 1}}},
			ACL: sched.ACL{
				Users: []string{"alice"}, Groups: []string{"chem"}, Accounts: []string{"*"}, Queues: []string{"debug"},
				QOS: []string{"high"}, MaxWalltime: 1800, ByName: true,
			},
		}},
		"warnings": {c.Warnings, []string(nil)},
	} {
		if diff := cmp.Diff(pair[1], pair[0]); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestSharesBringTheirWeight(t *testing.T) {
	p := mustParse(t, "priority.queue_share = 0\ngroup.a.share = 2\naccount.b = { target = '5%', users = ['*'] }\nqueue.c.share = 2").Policy.Priority
	got := []float64{p.UserShare.Weight, p.GroupShare.Weight, p.AccountShare.Weight, p.QueueShare.Weight}
	want := []float64{sched.DefaultPolicy().Priority.UserShare.Weight, sched.StrongShareWeight, sched.StrongShareWeight, 0}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFaultsNameLineKeyAndMend(t *testing.T) {
	for text, want := range map[string]string{
		"[user.a]\n\nmax_gpu = 1":                                  `line 3: user.a.max_gpu: unknown key; the nearest valid name is "max_gpus"`,
		"[backfil]":                                                `line 1: backfil: unknown key; the nearest valid name is "backfill"`,
		"[torque]\nstate_dir = '/x'":                               "state_dir belongs above the first section",
		"[placement]\nmax_load = 4":                                "max_load belongs in [node.NAME]",
		"[user]\nmax_gpus = 1":                                     "line 2: user.max_gpus: expected a section, not a value; start one with a line like [user.NAME]",
		"[[user.a]]":                                               "line 1: user.a: write a section's name in single brackets",
		"[user.*]":                                                 `line 1: put the name in quotes`,
		"[node.n[1-4]]":                                            `line 1: put the name in quotes`,
		"[torque]\npoll = 30s":                                     `line 2: poll: "30s" is not a number, true or false; put text in quotes`,
		"[torque]\nhome = “/x”":                                    "line 2: use straight quotes",
		"SERVERHOST head":                                          "convert it with lanai import",
		"[torque]\npoll = '1m'\npoll = '2m'":                       "line 3: torque.poll: it is on line 2 already",
		"[user.a]\n[user.b]\n[user.a]":                             "line 3: user.a: it is on line 1 already",
		"user.a.share = 1\nuser.a.share.x = 2":                     "line 2: user.a.share: it is on line 1 already",
		"user.a.share = 1\nuser.a = 2":                             "line 2: user.a: it is on line 1 already",
		"\nstate_dir = '/x":                                        "line 2: ",
		"[torque":                                                  "line 1: ",
		"a =":                                                      "line 1: ",
		"a = " + strings.Repeat("[", MaxSize-9):                    "nest",
		"reservation.r.properties = []":                            "would hold every node for ever",
		"torque.poll = 30":                                         "torque.poll: expected a duration with its unit",
		"torque.poll = '10:00'":                                    "expected a duration with its unit",
		"torque.poll = '0s'":                                       "expected a duration from 1s to 1d",
		"torque.comments = 'no'":                                   "expected true or false",
		"admin.listen = 2222":                                      `expected an address like ":2222"`,
		"admin.admins = ['*']":                                     "expected a list of names",
		"state_dir = 'state'":                                      "expected a full path",
		"timezone = 'Mars/Olympus'":                                `like "Europe/Oslo"`,
		"priority.wait = nan":                                      "expected a number",
		"fairshare.decay = 80":                                     "expected a number from 0 to 1, not 80",
		"backfill.order = 'best'":                                  `expected "smallest", "priority" or "off", not "best"`,
		"placement.keep_memory = 4":                                "write it with a unit",
		"user.a.max_jobs = -1":                                     `"unlimited" is valid too`,
		"user.a.max_jobs = 1.5":                                    "expected a whole number",
		"user.a.max_jobs = [4, 8]":                                 "{ soft = 4, hard = 8 }",
		"user.a.max_jobs = { soft = 4 }":                           "give both levels",
		"user.a.max_jobs = { soft = 9, hard = 8 }":                 "above the hard one",
		"user.a.max_walltime = { soft = '1h' }":                    "no soft level",
		"user.a.per_user.max_jobs = 1":                             "has no effect here; it belongs in [queue.NAME]",
		"user.a.wait_weight = 1":                                   "it belongs in [qos.NAME]",
		"qos.a.default_qos = 'b'":                                  "has no effect here",
		"user.a = { share = 1, target = '5%' }":                    "user.a.share: has no effect beside a target",
		"user.a.target = 25":                                       `like "25%"`,
		"user.'stud*'.max_jobs = 1":                                "write one section for each user",
		"user.a.qos = 'x,y'":                                       "expected a list of names",
		"node.a.partition='gpu'\nuser.a.partitions='gpus'":         `line 2: user.a.partitions: no [node] section puts a node in partition "gpus"; the nearest is "gpu"`,
		"node.'n[9-1]'.max_jobs = 1":                               "runs backwards",
		"resources.gpus = 4":                                       "come from Torque",
		"reservation.r.users = 'a'":                                "would hold every node for ever",
		"reservation.r.hosts = 'n*'":                               "wildcards do not work here",
		"reservation.r.hosts = []":                                 "names no host",
		"reservation.r.days = 'mo'":                                `"mon-fri"`,
		"reservation.r.start = '25:00'":                            "a time of day",
		"reservation.r.cores = 0":                                  "reserves nothing",
		"reservation.r = {end='1:00', duration='1h'}":              "either end or duration",
		"a = " + strings.Repeat("[", 50) + strings.Repeat("]", 50): "nested more than",
		strings.Repeat("#", MaxSize+1):                             "larger than 4 MB",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %s", text, err, want)
		}
	}
}

func TestAllFaultsAreReportedInOrder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lanai.toml")
	if err := os.WriteFile(path, []byte("user.a.x = 1\nbackfill.y = 1\nuser.b.z = 1"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Load(path)
	if want := `(?s)lanai.toml, line 1: user.a.x.*line 2: backfill.y.*line 3: user.b.z`; !regexp.MustCompile(want).MatchString(fmt.Sprint(err)) {
		t.Errorf("got %v", err)
	}
	if _, err := Load(path + ".missing"); err == nil {
		t.Error("a missing named file was accepted")
	}
}

func TestIdleSettingsWarn(t *testing.T) {
	for text, want := range map[string]string{
		"queue.q.preemptor = true":                 `line 1: queue.q.preemptor: has no effect while preemption.mode is "off"`,
		"priority.fairshare = 0\nuser.a.share = 2": "line 2: user.a.share: has no effect while priority.user_share or priority.fairshare is 0",
		"priority.group = 0\ngroup.a.priority = 2": "line 2: group.a.priority: has no effect while priority.group or priority.credential is 0",
		"user.a.qos = 'hihg'\nqos.high.charge = 2": "line 2: qos.high: has no effect until a qos list or default_qos names high, or setqos gives it to a job",
	} {
		if diff := cmp.Diff([]string{want}, mustParse(t, text).Warnings); diff != "" {
			t.Error(diff)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := everything(t)
	want := mustParse(t, clean).Settings()
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"tabs":         strings.ReplaceAll(clean, " = ", "\t=\t"),
		"comments":     "# Größe\n# Gr\xf6\xdfe\n" + clean,
	} {
		if diff := cmp.Diff(want, mustParse(t, text).Settings()); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func asFile(c *Config) string {
	var text strings.Builder
	for _, s := range c.Settings() {
		fmt.Fprintf(&text, "%s = %s\n", s.Key, s.Value)
	}
	return text.String()
}

func TestSettingsAreAnEquivalentFile(t *testing.T) {
	c := mustParse(t, everything(t))
	if diff := cmp.Diff(c.Policy, mustParse(t, asFile(c)).Policy, sameZone); diff != "" {
		t.Error(diff)
	}
}

func TestWith(t *testing.T) {
	base := mustParse(t, "backfill.depth = 3\nuser.alice.max_jobs = { soft = 1, hard = 2 }")
	before := asFile(base)
	for _, test := range []struct{ key, value, want string }{
		{"backfill.depth", "5", "backfill.depth = 5\n"},
		{"backfill.slack", "01:30:00", `backfill.slack = "90m"`},
		{"backfill.order", "off", `backfill.order = "off"`},
		{"backfill.depth", "default", fmt.Sprintf("backfill.depth = %d\n", sched.DefaultPolicy().Backfill.Depth)},
		{"user.*.max_gpus", "unlimited", `user."*".max_gpus = "unlimited"`},
		{`user."j.doe".target`, "at most 5%", `user."j.doe".target = "at most 5%"`},
		{"user.alice.max_jobs.hard", "9", "user.alice.max_jobs = { soft = 1, hard = 9 }"},
		{"user.alice.max_jobs", "4", "user.alice.max_jobs = 4\n"},
		{"node.n[1-4].properties", `["a", "b"]`, `node."n[1-4]".properties = ["a", "b"]`},
		{"group.g.share", "2", fmt.Sprintf("priority.group_share = %d", sched.StrongShareWeight)},
		{"backfill.dept", "5", `backfill.dept: unknown key; the nearest valid name is "depth"`},
		{"backfill.depth", "1\n[admin]\nadmins = ['eve']", "backfill.depth: expected a whole number"},
		{"backfill.depth.x", "1", "expected a whole number"},
		{"user.bob.share", "default", "user.bob.share is not set"},
		{"a..b", "1", "is not a key"},
	} {
		c, err := base.With(test.key, test.value)
		got := fmt.Sprint(err)
		if err == nil {
			got = asFile(c)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s %s: want %s in:\n%s", test.key, test.value, test.want, got)
		}
	}
	if asFile(base) != before {
		t.Error("With changed the original")
	}
}

func TestApplyNode(t *testing.T) {
	c := mustParse(t, `
[node."n[1-2]"]
partition = "named"
max_jobs = "unlimited"
resources.nvme = 1
[node."n*"]
partition = "wild"
properties = ["ib", "fast"]
resources.nvme = 4
node_access = "user"
max_jobs = 3
max_load = 8
[node.gone]
max_jobs = 1
[reservation.r]
hosts = "n[1-4]"`)
	fromTorque := append(make([]string, 0, 4), "ib")
	nodes := []*sched.Node{{Name: "n1", Properties: fromTorque}, {Name: "n3", Load: 8}, {Name: "n2", Load: 9, State: sched.NodeDown}, {Name: "m1", Load: 99}}
	var got []string
	for _, n := range nodes {
		c.ApplyNode(n)
		got = append(got, fmt.Sprint(n.Partition, n.Properties, n.Capacity.Named, n.Access, " ", n.MaxJobs, " ", n.State))
	}
	want := []string{"named[ib fast] [{nvme 1}]user 0 ", "wild[ib fast] [{nvme 4}]user 3 busy", "named[ib fast] [{nvme 1}]user 0 down", "[] [] 0 "}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if fromTorque[:2][1] != "" {
		t.Error("ApplyNode wrote into the node's old properties")
	}
	unknown := strings.Join(c.UnknownHosts([]*sched.Node{{Name: "n1"}, {Name: "n2-0", Host: "n2"}, {Name: "n3"}}), "\n")
	if !regexp.MustCompile(`^\[node.gone\] matches no node.*\n\[reservation.r\] names n4.*$`).MatchString(unknown) {
		t.Errorf("UnknownHosts: %s", unknown)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everything(f))
	f.Add("a.b = [{c = 1}]\n[user.'\\u001b']")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse([]byte(text))
		if err != nil {
			if strings.Contains(err.Error(), "\x1b") {
				t.Errorf("an escape code in %q", err)
			}
			return
		}
		if written := asFile(c); asFile(mustParse(t, written)) != written {
			t.Errorf("settings change when read again:\n%s", written)
		}
	})
}

func BenchmarkParseLargeSite(b *testing.B) {
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&text, "[user.u%d]\nshare = 2\nmax_gpus = 4\n[node.n%d]\nmax_jobs = 4\n", i, i)
	}
	for b.Loop() {
		mustParse(b, text.String())
	}
}

func TestLoadSocketOverlooksOtherFaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lanai.toml")
	for text, want := range map[string]string{
		"nonsense = 1\n[admin]\nsocket = \"/run/other.sock\"": "/run/other.sock",
		"nonsense = 1\n[admin]\nsocket = \"off\"":             "",
		"admin = 1": Default().Admin.Socket,
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := LoadSocket(path); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAHostsSectionAppliesToItsBoards(t *testing.T) {
	c := mustParse(t, "[node.g1-1]\nmax_jobs = 1\n[node.g1]\nmax_jobs = 2\n[node.\"g?\"]\nmax_jobs = 3")
	for name, want := range map[string]int64{"g1-0": 2, "g1-1": 1, "g2-0": 3} {
		n := &sched.Node{Name: name, Host: name[:2]}
		if c.ApplyNode(n); n.MaxJobs != want {
			t.Errorf("%s has max_jobs %d, want %d", name, n.MaxJobs, want)
		}
	}
}
