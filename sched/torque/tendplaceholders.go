package torque

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// placeholderAttempt is the Driver's latest change to one node's placeholders.
type placeholderAttempt struct {
	busy  bool  // it is still under way
	cores int64 // that it needs meanwhile
	job   string
	// why says what went wrong. After a success it says that the job has ended, since it
	// is only read once that is so.
	why     string
	pause   time.Duration // before the next attempt; it grows while they fail
	retryAt time.Time
}

// holdsBack reports whether it is too soon to try again.
func (a placeholderAttempt) holdsBack(n *Node, now time.Time) bool {
	return now.Before(a.retryAt) && a.retryAt.Sub(now) <= a.pause && !slices.Contains(n.placeholders, a.job)
}

// TendPlaceholders begins the changes that c calls for, and returns at once. It calls done
// as each one ends, with what was done or what went wrong. Call it after each read, and
// before any start that is planned from that read.
func (d *Driver) TendPlaceholders(ctx context.Context, c *Cluster, done func(node, what string, err error)) {
	for _, n := range c.Nodes {
		if n.change != nil {
			d.changePlaceholders(ctx, c, n, done)
		}
	}
	if len(c.unstarted) > 0 {
		// They are on no node, so their removal is entered under the empty name.
		nowhere := &Node{RMNode: rm.Node{Node: &sched.Node{}}, change: &placeholderChange{remove: c.unstarted}}
		d.changePlaceholders(ctx, c, nowhere, done)
	}
}

func (d *Driver) changePlaceholders(ctx context.Context, c *Cluster, n *Node, done func(node, what string, err error)) {
	var last placeholderAttempt
	begin := false
	d.shared.update(func() {
		last = d.shared.attempts[n.Name]
		if begin = !last.busy && !last.holdsBack(n, d.now()); begin {
			d.shared.attempts[n.Name] = placeholderAttempt{busy: true, cores: n.change.cores()}
		}
	})
	if !begin {
		return
	}
	next := placeholderAttempt{pause: placeholderRetryFirst}
	if !slices.Contains(n.placeholders, last.job) && d.now().Sub(last.retryAt) < placeholderRetryLast {
		next.pause = min(2*last.pause, placeholderRetryLast)
	}
	d.wg.Go(func() {
		d.tending <- struct{}{}
		client, giveBack := d.borrow()
		t := tender{driver: d, client: client, cluster: c, node: n}
		what, err := t.carryOut(ctx, &next)
		giveBack()
		<-d.tending
		next.retryAt = d.now().Add(next.pause)
		d.shared.update(func() {
			if d.shared.attempts[n.Name] = next; next.why == "" {
				delete(d.shared.attempts, n.Name)
			}
			d.shared.dirty.jobs = append(d.shared.dirty.jobs, t.touched...)
			if n.Name != "" {
				d.shared.dirty.nodes = append(d.shared.dirty.nodes, n.Name)
			}
		})
		done(n.Name, what, err)
	})
}

// tender makes one change to a node's placeholders.
type tender struct {
	driver  *Driver
	client  *pbsproto.Client
	cluster *Cluster
	node    *Node
	touched []string // the jobs that the next read must look at
}

// carryOut makes the change, notes its outcome in the attempt, and says what it was.
func (t *tender) carryOut(ctx context.Context, a *placeholderAttempt) (what string, err error) {
	change := t.node.change
	if len(change.remove) > 0 {
		for _, id := range change.remove {
			err = cmp.Or(err, t.remove(ctx, id))
		}
		if err != nil {
			a.why = "Torque would not remove a placeholder job: " + rm.Comment(err.Error())
		}
		return fmt.Sprintf("remove %v", change.remove), err
	}
	if a.job, err = t.cover(ctx, change); err != nil {
		a.job, a.why = "", "a placeholder job could not be started: "+rm.Comment(err.Error())
		return fmt.Sprintf("hold GPUs %v", change.sick), err
	}
	a.why = "placeholder job " + sched.ShortID(a.job) + " ended, and another will be tried; tracejob says why"
	return fmt.Sprintf("hold GPUs %v with %s", change.sick, a.job), nil
}

// cover starts a placeholder on the sick GPUs. What it leaves behind after an error shows
// in the next read, and is removed then.
func (t *tender) cover(ctx context.Context, change *placeholderChange) (id string, err error) {
	if change.below > 0 {
		filler, err := t.start(ctx, change.below)
		if err != nil {
			return "", err
		}
		defer func() { _ = t.remove(ctx, filler) }()
	}
	if id, err = t.start(ctx, len(change.sick)); err != nil {
		return "", err
	}
	// A prologue may yet send it back, and the next job would then get the sick GPUs. If
	// the server is slow to show that the script has begun, the job is taken to be running.
	var s jobStatus
	_, err = poll(ctx, rm.LaunchWithin, func() (done bool, err error) {
		s, err = fetchJob(ctx, t.client, id)
		return s.session > 0 || s.state() != sched.Running, err
	})
	if err != nil && !errors.Is(err, pbsproto.CodeUnknownJob) {
		return "", err
	}
	var given []int
	for _, g := range request.ParseGPUs(s.execGPUs) {
		given = append(given, g.Index)
	}
	slices.Sort(given)
	switch {
	case s.state() != sched.Running:
		err = errors.New("its node turned it away; see the prologue, and whether the node knows the user " + t.driver.placeholders.User)
	case !slices.Equal(given, change.sick):
		err = fmt.Errorf("it was given GPUs %v, not %v", given, change.sick)
	default:
		return id, nil
	}
	_ = t.remove(ctx, id)
	return "", err
}

// start submits a placeholder, and starts it on the node's next so many GPUs.
func (t *tender) start(ctx context.Context, gpus int) (string, error) {
	to := pbsproto.On(pbsproto.Host{Name: t.node.Name, Cores: 1, GPUs: gpus})
	if !t.node.virtual {
		to.Mode = pbsproto.GPUExclusiveProcess // older servers put other jobs on a GPU that is shared
	}
	id, err := t.submit(ctx, to)
	if err != nil {
		return "", err
	}
	t.touched = append(t.touched, id)
	seconds := strconv.Itoa(int(placeholderLife.Seconds()))
	// A manager may exceed the queue's limit. If that is refused, the job is replaced whenever it runs out.
	_ = t.client.ModifyJob(ctx, id, pbsproto.SetResource("walltime", seconds))
	unlock := t.driver.lockModes(to)
	stopTimer := time.AfterFunc(slowAfter, unlock).Stop
	err = t.client.RunJob(ctx, id, to)
	stopTimer()
	if unlock(); err != nil {
		_ = t.remove(ctx, id)
		return "", err
	}
	return id, nil
}

// submit tries the default queue and then each other, as any of them may turn the job away.
func (t *tender) submit(ctx context.Context, to pbsproto.Destination) (id string, err error) {
	job := pbsproto.Submission{
		User: t.driver.placeholders.User, Script: fmt.Sprintf("exec sleep %.0f\n", placeholderLife.Seconds()),
		Attrs: pbsproto.Attrs{
			pbsproto.Set("Job_Name", placeholderName), pbsproto.SetResource("nodes", to.String()),
			pbsproto.Set("Rerunable", "False"),
			pbsproto.Set("Shell_Path_List", "/bin/sh"), // a system account has no shell of its own
		},
	}
	var queues []string
	for _, q := range t.cluster.Queues {
		if q.Name == t.cluster.Server.DefaultQueue && !q.Stopped {
			queues = slices.Insert(queues, 0, q.Name)
		} else if !q.Stopped {
			queues = append(queues, q.Name)
		}
	}
	var first error
	for _, job.Queue = range queues {
		if id, err = t.client.Submit(ctx, job); !refusal(err) {
			return id, err
		}
		first = cmp.Or(first, fmt.Errorf("queue %s refused a job of the user %s: %w", job.Queue, job.User, err))
	}
	return "", cmp.Or(first, errors.New("no queue is started"))
}

// remove deletes a placeholder, and waits until the server has taken back what it held.
// The request is repeated, since a MOM can miss one that comes just as the job starts.
func (t *tender) remove(ctx context.Context, id string) error {
	t.touched = append(t.touched, id)
	var asked time.Time
	ended, err := poll(ctx, placeholderEndsWithin, func() (bool, error) {
		s, err := fetchJob(ctx, t.client, id)
		if err == nil && s.letter != "C" && s.state() != sched.Exiting && time.Since(asked) > placeholderAskAgain {
			asked, err = time.Now(), t.client.DeleteJob(ctx, id, "")
		}
		if gone := errors.Is(err, pbsproto.CodeUnknownJob); gone || errors.Is(err, pbsproto.CodeBadState) {
			return gone, nil
		}
		return s.letter == "C", err
	})
	if err == nil && !ended {
		return fmt.Errorf("job %s does not end", id)
	}
	return err
}

// poll calls check, ever less often, until it is done or fails, or the time is up.
func poll(ctx context.Context, limit time.Duration, check func() (bool, error)) (done bool, err error) {
	for wait, began := time.Millisecond, time.Now(); ; wait = min(2*wait, time.Second) {
		if done, err = check(); done || err != nil || time.Since(began) > limit {
			return done, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(wait):
		}
	}
}
