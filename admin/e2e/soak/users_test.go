package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"lanai/pbsproto"
)

const noSuchReservation = "nosuch"

// users are selfish and careless, but do only what Torque lets any user do.
type users struct {
	cluster cluster
	site    *site
	rng     *rand.Rand
	journal *journal
	without []string

	step      int
	jobs      []*job
	touched   map[string]bool // a job gets one command a step, so the checker sees each of its requests
	firstSeen map[string]int
}

// habit is something that users do, with its chance in each step.
type habit struct {
	name   string
	chance float64
	do     func(*users) error
}

var habits = []habit{
	{"submit", 0.7, func(u *users) error { return u.submit(u.plainJob()) }},
	{"array", 0.03, func(u *users) error { return u.submit(u.arrayJob()) }},
	{"bad-prologue", 0.02, (*users).submitBadPrologue},
	{"odd-text", 0.08, func(u *users) error { return u.submitWith(pick(u.rng, oddTexts)) }},
	{"forge", 0.08, func(u *users) error { return u.submitWith(u.forgery()) }},
	{"rename", 0.05, func(u *users) error { return u.alter("R", pbsproto.Set("Job_Name", u.forgery())) }},
	{"park", 0.02, (*users).submitParked},
	{"alter-waiting", 0.15, (*users).alterWaiting},
	{"alter-running", 0.1, (*users).alterRunning},
	{"alter-text", 0.08, (*users).alterText},
	{"move", 0.04, (*users).move},
	{"hold", 0.08, func(u *users) error { return u.command("QR", qhold) }},
	{"release", 0.2, func(u *users) error { return u.command("H", qrls) }},
	{"requeue", 0.05, func(u *users) error { return u.command("R", qrerun) }},
	{"delete", 0.05, func(u *users) error { return u.command("QHRS", qdel) }},
	{"give-up", 1, (*users).giveUp},
}

// act takes one step, given the jobs as the server shows them.
func (u *users) act(jobs []*job) {
	u.step++
	u.jobs, u.touched = jobs, map[string]bool{}
	for _, h := range habits {
		if u.rng.Float64() < h.chance && !slices.Contains(u.without, h.name) {
			if err := h.do(u); err != nil {
				u.journal.note("refused: %s: %v", h.name, err)
			}
		}
	}
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func (u *users) steps(least, most int64) seconds {
	return (least + u.rng.Int64N(most-least+1)) * u.site.step
}

func (u *users) plainJob() submission {
	s := submission{user: pick(u.rng, userNames), queue: pick(u.rng, []string{"batch", "batch", "batch", "short"}), runTime: u.steps(2, 20)}
	walltime := s.runTime + u.steps(4, 60)
	if u.rng.IntN(25) == 0 {
		walltime = s.runTime - u.site.step // the MOM has to end it
	}
	s.resources = []string{"nodes=" + u.shape(), fmt.Sprint("walltime=", walltime)}
	if u.rng.IntN(3) == 0 {
		s.resources = append(s.resources, "pmem="+u.pmem())
	}
	if u.rng.IntN(12) == 0 {
		s.resources = append(s.resources, "naccesspolicy=singlejob")
	}
	if qos := pick(u.rng, []string{"", "", "", "", "dear", "cheap", preemptor, preemptible, preemptible}); qos != "" {
		s.resources = append(s.resources, "qos="+qos)
	}
	return s
}

func (u *users) shape() string {
	nodes := min(pick(u.rng, []int{1, 1, 1, 1, 1, 2, 2}), len(u.site.nodes))
	shape := fmt.Sprintf("%d:ppn=%d", nodes, pick(u.rng, []int{1, 1, 1, 2, 2, 3, 4, 6, 8}))
	if u.rng.IntN(5) == 0 {
		shape += fmt.Sprint(":gpus=", 1+u.rng.IntN(2))
	}
	return shape
}

// pmem returns up to a fifth of a node's memory. A size that divided it evenly
// would leave it to rounding whether a job fits.
func (u *users) pmem() string {
	return fmt.Sprint(u.site.nodes[0].memory/pick(u.rng, []int64{5, 9, 17})-1, "mb")
}

// submit submits nothing while the queue is long, and nothing in every third
// stretch of the run, in which the cluster drains and idle room shows.
func (u *users) submit(s submission) error {
	const longQueue, stretch = 25, 50
	if len(u.inState("QH")) >= longQueue || u.step/stretch%3 == 2 {
		return nil
	}
	id, err := u.cluster.submit(s)
	if err != nil {
		return err
	}
	u.journal.note("qsub %s: %#v", id, s)
	if limit := numberAfter("%", s.array); limit > 0 {
		u.site.slotLimits[(&job{id: id}).array()] = limit
	}
	return nil
}

func (u *users) arrayJob() submission {
	s := u.plainJob()
	s.resources[0], s.array = "nodes=1:ppn=1", pick(u.rng, []string{"1-8", "1-6%2"})
	return s
}

func (u *users) submitBadPrologue() error {
	s := pick(u.rng, []submission{u.plainJob(), u.arrayJob()})
	s.badPrologue = true
	return u.submit(s)
}

// submitWith puts text into one of the fields that Torque copies to its accounting log.
func (u *users) submitWith(text string) error {
	s := u.plainJob()
	switch u.rng.IntN(3) {
	case 0:
		s.account = text
	case 1:
		s.name = text
	default:
		s.resources = append(s.resources, "other="+text)
	}
	return u.submit(s)
}

func (u *users) submitParked() error {
	s := u.plainJob()
	s.resources = append(s.resources, "advres="+noSuchReservation)
	return u.submit(s)
}

func (u *users) inState(letters string) []*job {
	return slices.DeleteFunc(slices.Clone(u.jobs), func(j *job) bool {
		return u.touched[j.id] || !slices.Contains([]byte(letters), j.state[0])
	})
}

// onJob runs a command on some job in one of those states, if there is one.
func (u *users) onJob(letters, what string, run func(*job) error) error {
	jobs := u.inState(letters)
	if len(jobs) == 0 {
		return nil
	}
	// Users fiddle most with their oldest jobs, which are the ones with promises.
	j := jobs[min(u.rng.IntN(len(jobs)), u.rng.IntN(len(jobs)))]
	u.touched[j.id] = true
	u.journal.note("%s %s, in state %s", what, j.id, j.state)
	return run(j)
}

func (u *users) command(letters string, c command) error {
	return u.onJob(letters, string(c), func(j *job) error { return u.cluster.command(j, c) })
}

func (u *users) alter(letters string, change pbsproto.Attr) error {
	what := fmt.Sprintf("qalter %s %s=%q", change.Name, change.Resource, change.Value)
	return u.onJob(letters, what, func(j *job) error { return u.cluster.alter(j, change) })
}

func (u *users) alterWaiting() error {
	return u.alter("Q", pick(u.rng, []pbsproto.Attr{
		pbsproto.SetResource("qos", "cheap"),
		pbsproto.SetResource("nodes", u.shape()),
		pbsproto.SetResource("pmem", u.pmem()),
		pbsproto.SetResource("walltime", fmt.Sprint(u.steps(24, 80))),
	}))
}

// alterRunning tries to hold more, or to pay less, than the job was started with.
func (u *users) alterRunning() error {
	return u.alter("R", pick(u.rng, []pbsproto.Attr{
		pbsproto.SetResource("qos", "cheap"),
		pbsproto.SetResource("pmem", "1024000mb"),
		pbsproto.SetResource("pmem", "64mb"),
		pbsproto.SetResource("walltime", "0"),
	}))
}

// alterText puts odd text into a field of a job that is already in the queue.
func (u *users) alterText() error {
	field := pick(u.rng, []string{"Job_Name", "Account_Name", "Mail_Users", "Variable_List", "job_arguments"})
	return u.alter("QR", pbsproto.Set(field, pick(u.rng, oddTexts)))
}

func (u *users) move() error {
	queue := pick(u.rng, []string{"batch", "short"})
	return u.onJob("Q", "qmove "+queue, func(j *job) error { return u.cluster.move(j, queue) })
}

// giveUp deletes a job that has been around for long, so that those that can never run do not fill the queue.
func (u *users) giveUp() error {
	const patience = 70
	for _, j := range u.inState("QH") {
		if u.firstSeen[j.id] == 0 {
			u.firstSeen[j.id] = u.step
		}
		if u.step-u.firstSeen[j.id] > patience {
			u.journal.note("qdel %s, which has waited too long", j.id)
			return u.cluster.command(j, qdel)
		}
	}
	return nil
}
