package daemon

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/torque"
)

const (
	// tryElsewhere is how long kin that are at fault keep off the nodes where they
	// failed, once their own wait is over. If they run elsewhere, the fault was not theirs.
	tryElsewhere = backoffFirst
	// Each try of a node that ends jobs costs someone a job, so its wait grows eightfold, up to this.
	backoffDeadly = 4 * time.Hour
)

// suspect is a node on which starts have failed.
//
// A user can make her own jobs fail wherever she likes. So her failures only ever
// keep her own jobs off the node, and it takes those of two users to close it to all.
type suspect struct {
	proven  penalty // for faults that no job can cause
	charges []*charge

	// The rest is the verdict of the last review.
	closed      string     // why it takes no jobs
	admits      *sched.ACL // if it is only kept from some users, all the others who wait
	barred      string     // and why
	read, shown *sched.Node
}

// charge is one user's failures on one node. Those with a prologue of her own are kept apart.
type charge struct {
	penalty
	kin      kin // of the last job that failed
	job      string
	prologue string
	order    uint64
	// witness is set if no other node can have caused the failure, and no job has run here since.
	witness bool
	// ranElsewhere is set once a job of the user's has run on another node.
	ranElsewhere bool
}

func (b *blame) suspect(name string) *suspect {
	if b.nodes[name] == nil {
		b.nodes[name] = &suspect{}
	}
	return b.nodes[name]
}

func failedHere(r torque.Result) string {
	return fmt.Sprintf("job %s failed to start here: %v", ShortID(r.Job.ID), r.Err)
}

// nodeFailed notes a fault that no job can cause.
func (b *blame) nodeFailed(r torque.Result, now time.Duration) {
	f := b.jobs[r.Job.ID]
	f.until, f.cause = now, retryText(r.Err)
	b.jobs[r.Job.ID] = f
	for _, name := range r.Blame {
		b.suspect(name).proven.impose(now, failedHere(r))
	}
}

// accuse notes a failure that may be the node's or the job's.
func (b *blame) accuse(name string, r torque.Result, now time.Duration) {
	s, user := b.suspect(name), r.Job.User
	i := slices.IndexFunc(s.charges, func(c *charge) bool { return c.kin.user == user && c.prologue == r.Job.Prologue })
	if i < 0 {
		i, s.charges = len(s.charges), append(s.charges, &charge{prologue: r.Job.Prologue})
	}
	c := s.charges[i]
	c.kin, c.job, c.order, c.witness = kinOf(r.Job), r.Job.ID, r.Order, len(r.Blame) == 1
	if good, found := b.ranWell[kin{user: user}]; found && good.node != name {
		c.ranElsewhere = true
	}
	c.impose(now, failedHere(r))

	// Each other user adds one step to the wait, however often she has failed.
	others := b.witnesses(s, func(other *charge) bool { return other.kin.user != user })
	steps := c.count + len(others)
	wait := backoff(steps)
	if r.Died && c.ranElsewhere && !b.failsEverywhere(user) {
		wait = min(backoffFirst<<(3*min(steps-1, 8)), backoffDeadly)
	}
	c.until = max(c.until, now+wait)
}

// failsEverywhere reports whether a user's jobs have failed on too many nodes to say anything about one.
func (b *blame) failsEverywhere(user string) bool {
	return len(b.failedOn[user]) >= min(freeTries, max(2, len(b.cluster.Nodes)))
}

// witnesses returns, for each user who has one, a charge that speaks against the node and that matches.
func (b *blame) witnesses(s *suspect, matches func(*charge) bool) (found []*charge) {
	for _, c := range s.charges {
		if c.witness && !b.kin[c.kin].atFault() && !b.failsEverywhere(c.kin.user) && matches(c) &&
			!slices.ContainsFunc(found, func(other *charge) bool { return other.kin.user == c.kin.user }) {
			found = append(found, c)
		}
	}
	return found
}

// weighGoodStart takes in that a job has run, on this node or on another.
func (s *suspect) weighGoodStart(r torque.Result, here bool) {
	s.charges = slices.DeleteFunc(s.charges, func(c *charge) bool {
		sameUser := c.kin.user == r.Job.User
		if !here {
			c.ranElsewhere = c.ranElsewhere || sameUser
			return false
		}
		if c.order > r.Order {
			return false // the node may have broken since that start
		}
		c.witness = false
		return sameUser && c.prologue == r.Job.Prologue
	})
}

// closes returns why a node takes no jobs for now, or "".
func (b *blame) closes(node string, _ time.Duration) string {
	if s := b.nodes[node]; s != nil {
		return s.closed
	}
	return ""
}

// closedNodes lists the nodes that take no jobs for now, by name.
func (b *blame) closedNodes() (names []string) {
	for name, s := range b.nodes {
		if s.closed != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// reviewNodes decides whose jobs each suspect takes, and returns those that have just closed.
func (b *blame) reviewNodes(now time.Duration) (closed []string) {
	b.shutOut = nil
	var line *waitingUsers
	barredFrom := map[string]int{}
	for name, s := range b.nodes {
		s.charges = slices.DeleteFunc(s.charges, func(c *charge) bool { return now > c.until+forgiveAfter })
		// Taking a node offline is how an administrator says that it is being mended.
		if n := b.cluster.Node(name); n == nil || n.State == sched.NodeOffline || len(s.charges) == 0 && (s.proven.count == 0 || now > s.proven.until+forgiveAfter) {
			delete(b.nodes, name)
			continue
		}
		wasClosed := s.closed != ""
		s.closed, s.admits = s.proven.inForce(now), nil
		witnesses := b.witnesses(s, func(c *charge) bool { return now < c.until })
		if len(witnesses) > 1 {
			s.closed = "the jobs of several users fail here; " + witnesses[len(witnesses)-1].cause
			b.excuse(witnesses)
		}
		if bars := b.barsInForce(s, now); s.closed == "" && len(bars) > 0 {
			if line == nil {
				line = b.waitingUsers()
			}
			users := b.usersToBar(bars, line)
			if len(users) > 0 {
				s.admits, s.barred = line.allBut(users), "for now it takes no jobs of "+strings.Join(users, ", ")+": "+bars[0].cause
			}
			// With nobody else waiting, to be kept from one user is to be closed, and the evidence warrants saying so.
			if len(witnesses) == 1 && witnesses[0].ranElsewhere && witnesses[0].prologue == "" && len(line.allBut(users).Users) == 0 {
				s.closed, s.admits = witnesses[0].cause, nil
			}
			b.countBars(bars, barredFrom, line.openNodes)
		}
		if s.closed != "" && !wasClosed {
			closed = append(closed, name)
		}
	}
	slices.Sort(closed)
	return closed
}

// excuse clears the jobs that failed on a node that has turned out to be bad.
func (b *blame) excuse(charges []*charge) {
	for _, c := range charges {
		if k := b.kin[c.kin]; k != nil && k.last == c.job {
			f := b.jobs[c.job]
			f.ownFault, f.excused = false, true
			b.jobs[c.job] = f
			delete(b.kin, c.kin)
		}
	}
}

func (b *blame) barsInForce(s *suspect, now time.Duration) (bars []*charge) {
	for _, c := range s.charges {
		if k := b.kin[c.kin]; k.atFault() && now >= k.until && now < k.until+tryElsewhere || !k.atFault() && now < c.until {
			bars = append(bars, c)
		}
	}
	return bars
}

// usersToBar returns the users that the charges keep off their node, sorted. Kin that
// are at fault never keep their user's other jobs off.
func (b *blame) usersToBar(bars []*charge, line *waitingUsers) (users []string) {
	for _, c := range bars {
		if !b.kin[c.kin].atFault() || !line.hasSoundJob[c.kin.user] {
			users = append(users, c.kin.user)
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}

// countBars finds the users who are kept off every node, so that their jobs can be told why they wait.
func (b *blame) countBars(bars []*charge, barredFrom map[string]int, openNodes int) {
	counted := map[string]bool{}
	for _, c := range bars {
		user := c.kin.user
		if b.kin[c.kin].atFault() || counted[user] {
			continue
		}
		counted[user] = true
		if barredFrom[user]++; barredFrom[user] >= openNodes {
			if b.shutOut == nil {
				b.shutOut = map[string]string{}
			}
			b.shutOut[user] = "its user's jobs have just failed to start on every node, and will be tried again"
		}
	}
}

// waitingUsers is who has a job that Torque would let start.
type waitingUsers struct {
	hasSoundJob map[string]bool // false if all of the user's jobs are at fault
	openNodes   int
	lists       map[string]*sched.ACL // by the users left out, since many nodes may share one
}

func (b *blame) waitingUsers() *waitingUsers {
	w := &waitingUsers{hasSoundJob: map[string]bool{}, lists: map[string]*sched.ACL{}}
	for _, j := range b.cluster.Jobs {
		if j.State == sched.Waiting && j.Blocked.Cause == "" && !w.hasSoundJob[j.User] {
			w.hasSoundJob[j.User] = !b.troubled[j.User] || !b.kin[kinOf(j)].atFault()
		}
	}
	for _, n := range b.cluster.Nodes {
		if n.State == sched.NodeUp {
			w.openNodes++
		}
	}
	return w
}

func (w *waitingUsers) allBut(barred []string) *sched.ACL {
	key := strings.Join(barred, " ")
	if w.lists[key] == nil {
		users := slices.Sorted(maps.Keys(w.hasSoundJob))
		w.lists[key] = &sched.ACL{Users: slices.DeleteFunc(users, func(user string) bool { return slices.Contains(barred, user) })}
	}
	return w.lists[key]
}

// restrict puts, in the place of each node that is kept from some users, a copy that admits
// only the others. The copy is kept for as long as it is right, which saves the planner work.
func (b *blame) restrict(nodes []*sched.Node) {
	for i := 0; len(b.nodes) > 0 && i < len(nodes); i++ {
		n := nodes[i]
		s := b.nodes[n.Name]
		if s == nil || s.admits == nil || n.State != sched.NodeUp {
			continue
		}
		acl := s.admits
		if n.ACL != nil && !slices.Contains(n.ACL.Users, sched.Everyone) {
			acl = &sched.ACL{Users: slices.DeleteFunc(slices.Clone(acl.Users), func(user string) bool { return !slices.Contains(n.ACL.Users, user) })}
		}
		if s.read != n || s.shown.Message != s.barred || !slices.Equal(s.shown.ACL.Users, acl.Users) {
			s.read, s.shown = n, new(*n)
			s.shown.ACL, s.shown.Message = acl, s.barred
		}
		nodes[i] = s.shown
	}
}
