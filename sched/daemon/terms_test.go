package daemon

import (
	"strings"
	"testing"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
)

// dearTerms give three ways to buy priority, and let bob's jobs come next.
const dearTerms = `
[backfill]
depth = 1
[user."*"]
qos = ["dear", "cheap"]
[user.bob]
priority = 10000
[qos.dear]
priority = 100000
charge = 10
[account.dear]
users = ["*"]
priority = 100000
[queue.dear]
priority = 100000
`

// firstPromise returns the job that is promised the earliest start, or "".
func firstPromise(v *View) (id string) {
	earliest := sched.Never
	for _, p := range v.Plan.Promises {
		if p.Start < earliest {
			id, earliest = p.Job, p.Start
		}
	}
	return id
}

func TestAPromiseIsLostWithTheTermsThatWonIt(t *testing.T) {
	const whole = "nodes=1:ppn=2,walltime=3600"
	for name, test := range map[string]struct {
		job     pbssim.Job
		cheapen func(s *site, id string) error
	}{
		"qalter -l qos": {pbssim.Job{Resources: whole + ",qos=dear"}, func(s *site, id string) error {
			return s.sim.Alter(id, pbsproto.SetResource("qos", "cheap"))
		}},
		"setqos": {pbssim.Job{Resources: whole + ",qos=dear"}, func(s *site, id string) error {
			return s.SetQOS(s.t.Context(), "alice", []string{id}, "cheap", false)[0]
		}},
		"qalter -A": {pbssim.Job{Resources: whole, Account: "dear"}, func(s *site, id string) error {
			return s.sim.Alter(id, pbsproto.Set("Account_Name", "cheap"))
		}},
		"qmove": {pbssim.Job{Resources: whole, Queue: "dear"}, func(s *site, id string) error { return s.sim.Move(id, "batch") }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, node("n1", 2))
			must(t, s.sim.AddQueue("dear"))
			s.settings = dearTerms
			s.up()
			blocker := s.run(whole)
			dear, next := s.submitJob(test.job), s.submitJob(pbssim.Job{User: "bob", Resources: whole})
			if s.up(); firstPromise(s.View()) != dear {
				t.Fatalf("the promises are %+v", s.View().Plan.Promises)
			}
			must(t, test.cheapen(s, dear))
			if s.cycle(); firstPromise(s.View()) != next {
				t.Fatalf("at the cheap price, the promises are %+v", s.View().Plan.Promises)
			}
			must(t, s.sim.End(blocker, 0))
			s.reaches(next, "R")
		})
	}
}

func TestAReservedAccountMustHaveMembers(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	ctx := t.Context()
	reserve := func() error {
		_, err := s.AddReservation(ctx, "root", sched.Reservation{
			Nodes: []string{"n1"}, Windows: []sched.Window{{Start: s.time(), End: s.time() + 9}}, ACL: sched.ACL{Accounts: []string{"lab"}},
		})
		return err
	}
	refused := func(what string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), `account.lab.users = ["*"]`) {
			t.Errorf("%s gave %v", what, err)
		}
	}
	refused("setres", reserve())
	refused("changeparam of a share", s.Configure(ctx, "root", "account.lab.share", "2"))
	must(t, s.Configure(ctx, "root", "account.lab.users", `["ann"]`), reserve())
	refused("taking the members away", s.Configure(ctx, "root", "account.lab.users", "default"))
	_, err := s.Reload(ctx, "root")
	refused("a reload without the members", err)

	s.up()
	s.says("say who may use")
	_, err = s.Reload(ctx, "root")
	must(t, err)
}
