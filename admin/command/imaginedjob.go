package command

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched"
)

var shortRequest = regexp.MustCompile(`^(\d+)@(.+)$`)

func isRequest(operand string) bool {
	return strings.Contains(operand, "=") || shortRequest.MatchString(operand)
}

// ownerFlags declares the flags that say whose job an imagined one is.
func ownerFlags(flags *pflag.FlagSet) *sched.Owner {
	var o sched.Owner
	flags.StringVarP(&o.User, "user", "u", "", "as `USER`, and not as the caller")
	flags.StringVarP(&o.Group, "group", "g", "", "in `GROUP`")
	flags.StringVarP(&o.Account, "account", "a", "", "charged to `ACCOUNT`")
	flags.StringVarP(&o.Queue, "queue", "c", "", "in `QUEUE`")
	flags.StringVarP(&o.QOS, "qos", "q", "", "with `QOS`")
	return &o
}

// imagine makes a job that has not been submitted.
func (r *request) imagine(o sched.Owner, request sched.Request) (*sched.Job, error) {
	if queues := credentialNames(sched.QueueKind)(r.view, nil); o.Queue != "" && !slices.Contains(queues, o.Queue) {
		return nil, notFound("execution queue", o.Queue, queues)
	}
	if o.User = cmp.Or(o.User, r.Caller.User); o.User != r.Caller.User && r.view.Hides(o.User) {
		return nil, errors.New("you may ask only for yourself, since the server's query_other_jobs is off")
	}
	if o.Group == "" && o.User != "" {
		if _, known := r.groups[o.User]; !known {
			r.groups[o.User] = r.groupOf(o.User)
		}
		o.Group = r.groups[o.User]
	}
	return &sched.Job{User: o.User, Group: o.Group, Account: o.Account, Queue: o.Queue, QOS: o.QOS, Request: request, Submitted: r.now, Eligible: r.now}, nil
}

// groupOf guesses the group of a user's next job: that of her latest in the queue,
// or her primary group, or that of her last run. It is "" if nothing tells.
func (r *request) groupOf(user string) string {
	for _, j := range slices.Backward(r.view.Snapshot.Jobs) {
		if j.User == user {
			return j.Group
		}
	}
	if group := admin.PrimaryGroup(r.ctx, user); group != "" {
		return group
	}
	group, _ := r.daemon.LastGroup(r.ctx, user) // a forecast is of use even when the history cannot be read
	return group
}

func (r *request) imagineRequest(o sched.Owner, text string) (*sched.Job, error) {
	parsed, err := r.view.Cluster.ParseRequest(shortRequest.ReplaceAllString(text, "procs=$1,walltime=$2"))
	if err != nil {
		return nil, fmt.Errorf("%.80s: %s", text, strings.TrimPrefix(err.Error(), text+": "))
	}
	o.QOS = cmp.Or(o.QOS, parsed.QOS)
	j, err := r.imagine(o, parsed.Request)
	if err == nil && j.Queue == "" {
		j.Queue = r.queueFor(*j)
	}
	return j, err
}

// queueFor returns the default queue if a job could ever run there, or else the first where it could.
func (r *request) queueFor(j sched.Job) string {
	queues := mapped(r.view.Snapshot.Queues, func(q *sched.Queue) string { return q.Name })
	if slices.Contains(queues, r.view.Cluster.Server.DefaultQueue) {
		queues = distinctInOrder(slices.Insert(queues, 0, r.view.Cluster.Server.DefaultQueue))
	}
	for _, j.Queue = range queues {
		if trial := j; !ask(r, r.view.Explain, &trial).Never {
			return j.Queue
		}
	}
	return append(queues, "")[0]
}
