package backoff

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/rm"
)

// suspectNode is a node on which starts have failed.
//
// A user can make her own jobs fail wherever she likes. So her failures only ever
// keep her own jobs off the node, and it takes those of two users to close it to all.
type suspectNode struct {
	proven  penalty // for faults that no job can cause
	strikes []*strike

	// The rest is the verdict of the last review.
	closed      string      // why it takes no jobs
	admits      *sched.ACL  // if it is only kept from some users, all the others who wait
	barred      string      // and why
	read, shown *sched.Node // the node that Restrict was last given, and its copy
}

// strike is one user's failures on one node, and keeps her jobs off it for a while. Those
// with a prologue of her own make a strike of their own.
type strike struct {
	penalty
	family   family // of the last job that failed
	job      string
	prologue string
	order    uint64
	// witness is set while the strike speaks against the node: no other node can have caused
	// the failure, and no job has run here since.
	witness bool
	// ranElsewhere is set once a job of the user's has run on another node.
	ranElsewhere bool
}

func (b *Tracker) suspect(name string) *suspectNode {
	if b.nodes[name] == nil {
		b.nodes[name] = &suspectNode{}
	}
	return b.nodes[name]
}

func failedHere(r rm.Result) string {
	return fmt.Sprintf("job %s failed to start here: %v", sched.ShortID(r.Job.ID), r.Err)
}

// nodeFailed notes a fault that no job can cause.
func (b *Tracker) nodeFailed(r rm.Result, now time.Duration) {
	f := b.jobs[r.Job.ID]
	f.until, f.cause = now, retryText(r.Err)
	b.jobs[r.Job.ID] = f
	for _, name := range r.Blame {
		b.suspect(name).proven.impose(now, failedHere(r))
	}
}

// addStrike notes a failure that may be the node's or the job's.
func (b *Tracker) addStrike(name string, r rm.Result, now time.Duration) {
	s, user := b.suspect(name), r.Job.User
	i := slices.IndexFunc(s.strikes, func(c *strike) bool { return c.family.user == user && c.prologue == r.Job.Prologue })
	if i < 0 {
		i, s.strikes = len(s.strikes), append(s.strikes, &strike{prologue: r.Job.Prologue})
	}
	c := s.strikes[i]
	c.family, c.job, c.order, c.witness = familyOf(r.Job), r.Job.ID, r.Order, len(r.Blame) == 1
	if good, found := b.ranWell[family{user: user}]; found && good.node != name {
		c.ranElsewhere = true
	}
	c.impose(now, failedHere(r))

	// Each other user adds one step to the wait, however often she has failed.
	others := b.witnesses(s, func(other *strike) bool { return other.family.user != user })
	steps := c.count + len(others)
	wait := Wait(steps)
	if r.Died && c.ranElsewhere && !b.failsEverywhere(user) {
		wait = min(firstWait<<(3*min(steps-1, 8)), longestDeadlyWait)
	}
	c.until = max(c.until, now+wait)
}

// failsEverywhere reports whether a user's jobs have failed on too many nodes to say anything about one.
func (b *Tracker) failsEverywhere(user string) bool {
	return len(b.failedOn[user]) >= min(freeTries, max(2, len(b.cluster.Nodes)))
}

// dismissWitness keeps a user's failures so far from ever counting against their nodes.
func (b *Tracker) dismissWitness(user string) {
	for _, s := range b.nodes {
		for _, c := range s.strikes {
			c.witness = c.witness && c.family.user != user
		}
	}
}

// witnesses returns the strikes that speak against the node and that match, at most one
// for each user. A user whose jobs are at fault, or fail everywhere, is no witness.
func (b *Tracker) witnesses(s *suspectNode, matches func(*strike) bool) (found []*strike) {
	for _, c := range s.strikes {
		if c.witness && !b.families[c.family].atFault() && !b.failsEverywhere(c.family.user) && matches(c) &&
			!slices.ContainsFunc(found, func(other *strike) bool { return other.family.user == c.family.user }) {
			found = append(found, c)
		}
	}
	return found
}

// weighGoodStart takes in that a job has run, on this node or on another.
func (s *suspectNode) weighGoodStart(r rm.Result, here bool) {
	s.strikes = slices.DeleteFunc(s.strikes, func(c *strike) bool {
		sameUser := c.family.user == r.Job.User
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

// Closed returns why a node takes no jobs for now, or "".
func (b *Tracker) Closed(node string) string {
	if s := b.nodes[node]; s != nil {
		return s.closed
	}
	return ""
}

// ClosedNodes lists the nodes that take no jobs for now, by name.
func (b *Tracker) ClosedNodes() (names []string) {
	for name, s := range b.nodes {
		if s.closed != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// reviewNodes decides whose jobs each suspect node takes, and returns those that have just
// closed.
func (b *Tracker) reviewNodes(now time.Duration) (closed []string) {
	b.shutOut = nil
	var waiting *waitingUsers
	barredFrom := map[string]int{}
	for name, s := range b.nodes {
		s.strikes = slices.DeleteFunc(s.strikes, func(c *strike) bool { return now > c.until+forgiveAfter })
		// Taking a node offline is how an administrator says that it is being mended.
		if n := b.cluster.Node(name); n == nil || n.State == sched.NodeOffline || len(s.strikes) == 0 && (s.proven.count == 0 || now > s.proven.until+forgiveAfter) {
			delete(b.nodes, name)
			continue
		}
		wasClosed := s.closed != ""
		s.closed, s.admits = s.proven.inForce(now), nil
		witnesses := b.witnesses(s, func(c *strike) bool { return now < c.until })
		if len(witnesses) > 1 {
			s.closed = "the jobs of several users fail here; " + witnesses[len(witnesses)-1].cause
			b.excuse(witnesses)
		}
		if barring := b.barringStrikes(s, now); s.closed == "" && len(barring) > 0 {
			if waiting == nil {
				waiting = b.waitingUsers()
			}
			users := b.usersToBar(barring, waiting)
			if len(users) > 0 {
				s.admits, s.barred = waiting.allBut(users), "for now it takes no jobs of "+strings.Join(users, ", ")+": "+barring[0].cause
			}
			// If this user's jobs run elsewhere and nobody else is waiting, the node is as good
			// as closed. It is shown so, for an administrator to notice.
			if len(witnesses) == 1 && witnesses[0].ranElsewhere && witnesses[0].prologue == "" && len(waiting.allBut(users).Users) == 0 {
				s.closed, s.admits = witnesses[0].cause, nil
			}
			b.findShutOut(barring, barredFrom, waiting.openNodes)
		}
		if s.closed != "" && !wasClosed {
			closed = append(closed, name)
		}
	}
	slices.Sort(closed)
	return closed
}

// excuse clears the jobs that failed on a node that has turned out to be bad.
func (b *Tracker) excuse(strikes []*strike) {
	for _, c := range strikes {
		if k := b.families[c.family]; k != nil && k.last == c.job {
			f := b.jobs[c.job]
			f.ownFault, f.excused = false, true
			b.jobs[c.job] = f
			delete(b.families, c.family)
		}
	}
}

// barringStrikes returns the strikes that keep their users' jobs off the node now.
func (b *Tracker) barringStrikes(s *suspectNode, now time.Duration) (barring []*strike) {
	for _, c := range s.strikes {
		if k := b.families[c.family]; k.atFault() && now >= k.until && now < k.until+tryElsewhere || !k.atFault() && now < c.until {
			barring = append(barring, c)
		}
	}
	return barring
}

// usersToBar returns the users that the strikes keep off their node, sorted. A family that
// is at fault never keeps its user's other jobs off.
func (b *Tracker) usersToBar(barring []*strike, waiting *waitingUsers) (users []string) {
	for _, c := range barring {
		if !b.families[c.family].atFault() || !waiting.hasSoundJob[c.family.user] {
			users = append(users, c.family.user)
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}

// findShutOut counts the nodes that each user is kept off. One who is kept off all of them
// is noted, so that her jobs can be told why they wait.
func (b *Tracker) findShutOut(barring []*strike, barredFrom map[string]int, openNodes int) {
	counted := map[string]bool{}
	for _, c := range barring {
		user := c.family.user
		if b.families[c.family].atFault() || counted[user] {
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

// waitingUsers is who has a job that the server would let start.
type waitingUsers struct {
	hasSoundJob map[string]bool // false if all of the user's jobs are at fault
	openNodes   int
	lists       map[string]*sched.ACL // by the users left out, since many nodes may share one
}

func (b *Tracker) waitingUsers() *waitingUsers {
	w := &waitingUsers{hasSoundJob: map[string]bool{}, lists: map[string]*sched.ACL{}}
	for _, j := range b.cluster.Jobs {
		if j.State == sched.Waiting && j.Blocked.Cause == "" && !w.hasSoundJob[j.User] {
			w.hasSoundJob[j.User] = !b.failingUsers[j.User] || !b.families[familyOf(j)].atFault()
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

// Restrict replaces each node that is kept from some users by a copy that admits only the
// others. The copy is used again for as long as it is right, which saves the planner work.
func (b *Tracker) Restrict(nodes []*sched.Node) {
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
