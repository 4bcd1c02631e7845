package planner_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/anmitsu/go-shlex"
	"github.com/rogpeppe/go-internal/txtar"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/planner"
	"lanai/sched/torque/request"
	"lanai/sched/units"
)

// monday is when scenarios begin: 1 March 2027, 00:00 UTC.
var monday = sched.Time(time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC).Unix())

// TestScenarios runs the files in testdata/scenarios, whose README gives the language.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/scenarios/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			archive, settings := txtar.Parse(text), []byte{}
			if len(archive.Files) > 0 {
				settings = archive.Files[0].Data
			}
			s := &scenario{t: t, where: file}
			s.config = must(conf.Parse(settings))(s)
			if !strings.Contains(string(settings), "timezone") {
				s.config.Policy.Zone = time.UTC
			}
			s.world = newWorld(s.config.Policy, monday)
			s.inspect = newInspector(t, s.policy).inspect
			for i, line := range strings.Split(string(archive.Comment), "\n") {
				s.where = fmt.Sprintf("%s:%d: %s", file, i+1, line)
				if line != "" && line[0] != '#' {
					s.do(must(shlex.Split(line, true))(s))
				}
			}
		})
	}
}

type scenario struct {
	*world
	t      *testing.T
	config *conf.Config
	where  string
}

func (s *scenario) fail(message string) {
	s.t.Helper()
	s.t.Fatal(s.where + "\n" + message)
}

func must[T any](value T, err error) func(*scenario) T {
	return func(s *scenario) T {
		if err != nil {
			s.fail(err.Error())
		}
		return value
	}
}

// options are the key=value words of a line.
type options struct {
	*scenario
	words []string
}

func (o options) text(key string) string {
	for _, word := range o.words {
		if value, found := strings.CutPrefix(word, key+"="); found {
			return value
		}
	}
	return ""
}

func (o options) list(key string) []string {
	return strings.FieldsFunc(o.text(key), func(r rune) bool { return r == ',' })
}

func (o options) number(key string) int64 {
	return must(strconv.ParseInt(cmp.Or(o.text(key), "0"), 10, 64))(o.scenario)
}

func (o options) size(key string) sched.Bytes {
	return must(request.ParseSize(cmp.Or(o.text(key), "0b")))(o.scenario)
}

func (o options) duration(key string) sched.Duration {
	return must(units.ParseDuration(cmp.Or(o.text(key), "0s")))(o.scenario)
}

func (o options) resources() sched.Resources {
	r := sched.Resources{Cores: o.number("cores"), GPUs: o.number("gpus"), Memory: o.size("mem")}
	for _, name := range o.list("has") {
		r = r.Plus(sched.Resources{Named: []sched.Named{{Name: name, Count: 1}}}, 1)
	}
	return r
}

func (o options) caps() sched.Caps {
	bound := func(key string) sched.Bound {
		if o.text(key) == "" {
			return sched.Bound{}
		}
		return sched.Limit(o.number(key))
	}
	return sched.Caps{MaxRunning: bound("max_running"), MaxUserRunning: bound("max_user_run"), MaxGroupRunning: bound("max_group_run")}
}

func (s *scenario) duration(text string) sched.Duration { return must(units.ParseDuration(text))(s) }

func (s *scenario) at(offset string) sched.Time { return s.duration(offset).After(monday) }

// stream repeats steps, parted by "and", up to a time. A % in them is the number of the round.
func (s *scenario) stream(every sched.Duration, until sched.Time, words []string) {
	for round := 1; s.Now < until; round++ {
		var step []string
		for _, word := range append(slices.Clip(words), "and") {
			if word != "and" {
				step = append(step, strings.ReplaceAll(word, "%", strconv.Itoa(round)))
				continue
			}
			s.do(step)
			step = nil
		}
		s.runUntil(min(every.After(s.Now), until))
	}
}

func (s *scenario) do(words []string) {
	verb, args := words[0], words[1:]
	switch verb {
	case "plan":
		s.runUntil(s.Now)
	case "at":
		s.runUntil(s.at(args[0]))
	case "server":
		s.Caps = options{s, args}.caps()
	case "every":
		s.stream(s.duration(args[0]), s.at(args[2]), args[3:])
	case "restart":
		s.planner = planner.New(s.policy)
	default:
		for _, name := range must(units.ExpandHosts(args[0]))(s) {
			if verb == "expect" {
				s.expect(name, args[1], args[2:])
			} else {
				s.change(verb, name, options{s, args[1:]})
			}
		}
	}
}

func (s *scenario) change(verb, name string, o options) {
	switch verb {
	case "node":
		n := &sched.Node{
			Name: name, Capacity: o.resources(), Properties: o.list("props"),
			GPUModels: o.list("model"), GPUMemory: o.size("gpumem"), Load: float64(o.number("load")),
		}
		addCards(n, o.list("cards"))
		if sockets := o.number("sockets"); sockets > 0 {
			n.Topology = sched.Topology{Sockets: sockets, NUMANodes: sockets, Cores: n.Capacity.Cores / 2, Threads: n.Capacity.Cores}
		}
		if users := o.list("users"); len(users) > 0 {
			n.ACL = &sched.ACL{Users: users}
		}
		if until := o.text("until"); until != "" {
			n.Until = s.at(until)
		}
		s.config.ApplyNode(n)
		s.Nodes = append(slices.Clip(s.Nodes), n)
	case "queue":
		q := &sched.Queue{Name: name, Properties: o.list("needs"), Hosts: o.list("hosts"), Stopped: slices.Contains(o.words, "stopped")}
		q.Caps = o.caps()
		s.Queues = append(slices.DeleteFunc(slices.Clone(s.Queues), func(old *sched.Queue) bool { return old.Name == name }), q)
	case "submit":
		j := s.newJob(name, o.words[0], o.words[1], options{s, o.words[2:]})
		s.submit(j, cmp.Or(o.duration("runs"), j.Request.Duration()))
	case "suppose":
		j := s.newJob(name, o.words[0], o.words[1], options{s, o.words[2:]})
		j.Submitted, j.Eligible, s.over[name] = s.Now, s.Now, j
	case "used":
		owner := sched.Owner{User: name, Group: cmp.Or(o.text("group"), "staff"), Queue: "batch"}
		s.ledger.Charge(owner, sched.Usage{Cost: float64(o.number("corehours") * 3600)}, s.Now-1, s.Now)
	case "reserve":
		s.Reservations = append(slices.Clip(s.Reservations), &sched.Reservation{
			Name: name, Nodes: must(units.ExpandHosts(o.text("on")))(s), Each: o.resources(), ACL: sched.ACL{Users: o.list("users")},
			Windows: []sched.Window{{Start: s.at(o.text("from")), End: s.at(o.text("to"))}},
		})
	case "down":
		s.changeNode(name, func(n *sched.Node) { n.State = sched.NodeDown })
	case "up":
		s.changeNode(name, func(n *sched.Node) { n.State, n.Unusable = sched.NodeUp, o.resources() })
	case "alter":
		s.changeJob(name, func(j *sched.Job) {
			j.Override.Chosen, j.Queue, j.Account = o.text("qos"), cmp.Or(o.text("queue"), j.Queue), cmp.Or(o.text("account"), j.Account)
			j.Override.Rank, j.Request.Walltime = o.number("rank"), cmp.Or(o.duration("walltime"), j.Request.Walltime)
		})
	default:
		s.fail("unknown verb")
	}
}

func (s *scenario) newJob(id, user, asks string, o options) *sched.Job {
	parsed := must(request.ParseText(strings.ReplaceAll(asks, "/", " "), nil))(s)
	parsed.Request.Apart = o.text("apart") == "yes"
	j := &sched.Job{
		ID: id, User: user, Group: cmp.Or(o.text("group"), "staff"), Account: o.text("account"),
		Queue: cmp.Or(o.text("queue"), "batch"), QOS: parsed.QOS, Request: parsed.Request,
		Rerunnable: o.text("rerunnable") != "no", Array: o.text("array"), ArraySlots: o.number("slots"),
	}
	j.FailedToStart = o.text("failed") == "yes"
	j.Request.GPUMemory, j.Request.Hosts = o.size("gpumem"), o.list("hosts")
	j.Request.Partitions, j.Request.AnyReservation = append(j.Request.Partitions, o.list("partitions")...), j.Request.AnyReservation || o.text("reservation") == "any"
	if o.text("access") == "distinct" {
		j.Request.Access = sched.DistinctUsers
	}
	if after := o.text("after"); after != "" {
		j.NotBefore = s.at(after)
	}
	return j
}

func (s *scenario) expect(id, what string, args []string) {
	j := cmp.Or(s.job(id), s.over[id])
	if j == nil {
		s.fail("no job " + id)
	}
	var wait sched.Wait
	if i := slices.IndexFunc(s.plan.Waiting, func(w sched.Wait) bool { return w.Job == j }); i >= 0 {
		wait = s.plan.Waiting[i]
	}
	x := s.plan.Explain(j)
	holds := s.holds(j, wait, x, what, args)
	if !holds {
		s.fail(fmt.Sprintf("job %s is %q, started at %s on %v; promise %s; estimate %s\n%s\ndelays %v; preempted %d",
			id, j.State, sched.Duration(j.Started-monday), j.Placement, sched.Duration(wait.Promise-monday),
			sched.Duration(s.plan.Estimate(j).Start-monday), told(wait, x), s.delays, len(s.evicted)))
	}
}

func told(wait sched.Wait, x planner.Explanation) string {
	lines := []string{string(wait.Reason.Cause) + ": " + wait.Reason.Text, "comment: " + x.Short, fmt.Sprint("ahead: ", x.Ahead), "fits for " + x.LongestNow.String()}
	for _, r := range x.Reasons {
		lines = append(lines, r.Text)
	}
	for _, j := range x.WaitsFor {
		lines = append(lines, "waits for "+j.ID)
	}
	for _, n := range x.Nodes {
		lines = append(lines, units.FormatHosts(n.Nodes)+": "+n.Text)
	}
	return strings.Join(lines, "\n")
}

func (s *scenario) holds(j *sched.Job, wait sched.Wait, x planner.Explanation, what string, args []string) bool {
	mentions := func(text string) bool {
		return !slices.ContainsFunc(args, func(arg string) bool { return !strings.Contains(text, arg) })
	}
	switch what {
	case "running":
		var hosts []string
		for _, slot := range j.Placement {
			hosts = append(hosts, slot.Node)
			if len(args) > 0 && strings.Contains(args[0], ":") {
				hosts[len(hosts)-1] += fmt.Sprintf(":%d:%d", slot.Held.Cores, slot.Held.GPUs)
			}
		}
		return j.State == sched.Running && s.over[j.ID] == nil && (len(args) == 0 || strings.Join(hosts, "+") == args[0])
	case "holds":
		return j.Placement.Total().String() == args[0]
	case "started":
		return j.Placement != nil && j.Started == s.at(args[0])
	case "finished":
		return s.over[j.ID] != nil && j.End() <= s.at(args[0])
	case "suspended":
		return j.State == sched.Suspended
	case "waiting", "never":
		return wait.Job != nil && x.Never == (what == "never") && wait.Reason.Cause.Never() == x.Never && mentions(told(wait, x))
	case "promised":
		return wait.Promise == s.at(args[0])
	case "unpromised":
		return wait.Job != nil && wait.Promise == 0
	case "estimated":
		return s.plan.Estimate(j).Start == s.at(args[0])
	case "offered":
		var free sched.Resources
		for _, gap := range s.plan.Gaps(j) {
			free = sched.Resources{Cores: max(free.Cores, gap.Free.Cores), GPUs: max(free.GPUs, gap.Free.GPUs)}
		}
		return free.String() == args[0]
	case "delayed":
		return slices.ContainsFunc(s.delays, func(d sched.Delay) bool { return d.Job == j.ID && mentions(d.Why) })
	case "preempted":
		return slices.ContainsFunc(s.evicted, func(p sched.Preemption) bool { return p.Victim.ID == j.ID && mentions(string(p.Mode)) })
	case "costs":
		return fmt.Sprint(fairshare.Rate(s.policy, j, s.node).Cost) == args[0]
	}
	s.fail("unknown expectation")
	return false
}
