package torque

import (
	"context"
	"errors"
	"slices"
	"strings"

	"lanai/pbsproto"
)

// stateCount names one of the counts of jobs that the server keeps for each queue. letters
// says which states it counts, such as "RS". If it is empty, the count is of all the jobs
// in the queue.
type stateCount struct{ queue, letters string }

// stateCountOf returns the count by state that a job is in. The server counts a suspended
// job as running.
func stateCountOf(j *Job) stateCount {
	if j.NativeState == "R" || j.NativeState == "S" {
		return stateCount{j.Queue, "RS"}
	}
	return stateCount{j.Queue, j.NativeState}
}

func (c stateCount) counts(j *Job) bool {
	return c == stateCountOf(j) || c == stateCount{queue: j.Queue}
}

var stateLabels = map[string]string{"E": "Exiting:", "RS": "Running:", "W": "Waiting:", "H": "Held:", "Q": "Queued:"}

// serverCount returns the server's figure, or 0 if the queue is gone.
func (c stateCount) serverCount(queues []pbsproto.Object) int64 {
	at := slices.IndexFunc(queues, func(q pbsproto.Object) bool { return q.Name == c.queue })
	if at < 0 {
		return 0
	}
	if c.letters == "" {
		return number(queues[at].Get("total_jobs"))
	}
	_, rest, _ := strings.Cut(queues[at].Get("state_count"), stateLabels[c.letters])
	count, _ := leadingNumber(rest)
	return int64(count)
}

// checkCounts finds the changes that do not move a job's mtime: jobs that were purged,
// deleted while waiting, moved, released or done with exiting, and new ones with an old
// time. It compares the server's counts with the table's, and lists ids only where they
// differ.
func (r *Reader) checkCounts(ctx context.Context) error {
	earlier, reread := r.queues, false
	var names []string
	for _, q := range earlier {
		names = append(names, q.Name)
	}
	for c := range r.counts {
		if c.letters == "" && !slices.Contains(names, c.queue) {
			names = append(names, c.queue)
		}
	}
	for _, name := range names {
		// The lists that are usually short come first, and may spare the long ones.
		for _, letters := range []string{"E", "RS", "W", "H", "Q", ""} {
			c := stateCount{name, letters}
			if r.needFull || c.serverCount(earlier) == r.counts[c] {
				continue
			}
			// The jobs were read after the counts, and may simply be newer. So the counts are
			// read again first.
			if !reread {
				if err := r.readQueues(ctx); err != nil {
					return err
				}
				reread = true
			}
			if c.serverCount(r.queues) == r.counts[c] {
				continue
			}
			if err := r.compare(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare lists the jobs in one count, and reads those on which the table disagrees.
func (r *Reader) compare(ctx context.Context, c stateCount) error {
	where := pbsproto.Attrs{pbsproto.InQueue(c.queue)}
	if c.letters != "" {
		where = append(where, pbsproto.InState(c.letters))
	}
	ids, err := r.client.SelectJobs(ctx, where...)
	if err != nil && !errors.Is(err, pbsproto.CodeUnknownQueue) {
		return err
	}
	unlisted := r.counts[c]
	for _, id := range ids {
		if j := r.jobs[id]; j != nil && c.counts(j) {
			unlisted--
		} else if !pbsproto.IsArray(id) {
			r.wanted[id] = true
		}
	}
	if unlisted != 0 {
		listed := make(map[string]bool, len(ids))
		for _, id := range ids {
			listed[id] = true
		}
		for id, j := range r.jobs {
			switch {
			case !c.counts(j) || listed[id]:
			case j.Finished:
				r.drop(id)
			default:
				r.wanted[id] = true // it may only have moved
			}
		}
	}
	return r.readWanted(ctx)
}
