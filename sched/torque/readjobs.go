package torque

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
)

// readJobs brings the table up to date in the cheapest way that is sure to.
func (r *Reader) readJobs(ctx context.Context, whole bool) error {
	for id := range r.wanted {
		if pbsproto.IsArray(id) {
			delete(r.wanted, id)
			whole = true
			// The server makes an array's elements a moment after it has taken the array.
			if _, known := r.slotLimits[id]; !known && r.unsettled[id].IsZero() {
				r.unsettled[id] = r.options.Now()
			}
		}
	}
	whole = whole || len(r.wanted) > mostByID
	var steps []func(context.Context) error
	if whole {
		steps = append(steps, r.readChanged, r.readUsage, r.checkCounts, r.readWanted, r.readReleased)
	} else {
		steps = append(steps, r.readWanted, r.readReleased)
	}
	for _, step := range steps {
		if r.needFull {
			break
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	if r.needFull {
		if err := r.readAll(ctx); err != nil {
			return err
		}
	}
	return r.readSlotLimits(ctx)
}

// query reads some jobs into the table, and calls seen, if it is given, with each one's id.
func (r *Reader) query(ctx context.Context, q pbsproto.JobQuery, seen func(id string)) error {
	if q.Attrs = jobAttributes; quirksOf(r.info.Version).leaksAtSlotLimit {
		q.Attrs = append(slices.Clip(q.Attrs), "submit_args")
	}
	now, hidden := r.options.Now(), false
	err := r.client.EachJob(ctx, q, func(o pbsproto.Object) {
		if pbsproto.IsArray(o.Name) {
			return // not a job, and starting it would leak cores
		}
		status := readJobStatus(o)
		if status.lacksManagerAttributes() && r.info.Auth != pbsproto.AuthPrivilegedPort {
			hidden = true
			return
		}
		status.placeholder = status.owner == cmp.Or(status.user, status.owner) && r.options.Placeholders.include(status.owner, status.name)
		r.clock.newest = max(r.clock.newest, status.modified)
		id := r.put(&status, r.site, now)
		if seen != nil {
			seen(id)
		}
	})
	r.clock.note(r.options.Now())
	if err == nil && hidden {
		return notManager(r.info)
	}
	return err
}

func (r *Reader) readAll(ctx context.Context) error {
	began := r.options.Now()
	r.clock = serverClock{}
	r.forgetRequests()
	seen := make(map[string]bool, len(r.jobs))
	if err := r.query(ctx, pbsproto.JobQuery{}, func(id string) { seen[id] = true }); err != nil {
		return err
	}
	for id := range r.jobs {
		if !seen[id] {
			r.drop(id)
		}
	}
	clear(r.wanted)
	clear(r.advanced)
	clear(r.freedSlots)
	r.since, r.fullAt, r.usageAt, r.needFull = r.clock.safeSince(began), began, began, false
	return nil
}

// readChanged reads the jobs whose mtime has moved since the last time.
func (r *Reader) readChanged(ctx context.Context) error {
	began := r.options.Now()
	// If the clock has been set back, so have the times of new changes.
	since := time.Unix(max(0, min(int64(r.since), began.Unix()-clockSlack)), 0)
	if err := r.query(ctx, pbsproto.JobQuery{Where: pbsproto.Attrs{pbsproto.ChangedSince(since)}}, nil); err != nil {
		return err
	}
	r.since = r.clock.safeSince(began)
	return nil
}

// readReleased looks for the jobs that the start or end of another has released. Nothing
// else tells of them.
func (r *Reader) readReleased(ctx context.Context) error {
	for array := range r.freedSlots {
		if err := r.readNextElements(ctx, array); err != nil {
			return err
		}
		delete(r.freedSlots, array)
	}
	var dependents []string
	for awaited := range r.advanced {
		dependents = slices.AppendSeq(dependents, maps.Keys(r.dependents[awaited]))
	}
	clear(r.advanced)
	if len(dependents) > mostByID {
		return r.readChanged(ctx)
	}
	for _, id := range dependents {
		if r.jobs[id].NativeState == "H" {
			r.wanted[id] = true
			r.expect(id, r.options.Now())
		}
	}
	return r.readWanted(ctx)
}

// readNextElements reads an array's elements beyond its slot limit, as far as the
// first that is still held. Before 6.1, releasing one does not move its mtime.
func (r *Reader) readNextElements(ctx context.Context, array string) error {
	held := func(id string) bool {
		j := r.jobs[id]
		return j != nil && j.Blocked.Cause == sched.ArraySlots
	}
	first, _ := findJob(r.live, jobOrder{number: orderOf(array).number})
	released := 0
	for _, j := range r.live[first:] {
		if j.Array != array || released == mostByID {
			break
		}
		if !held(j.ID) {
			continue
		}
		if err := r.readJob(ctx, j.ID); err != nil {
			return err
		}
		if held(j.ID) {
			if released == 0 {
				r.expect(j.ID, r.options.Now())
			}
			break
		}
		released++
	}
	return nil
}

// readUsage reads the started jobs now and then, for what they have consumed.
func (r *Reader) readUsage(ctx context.Context) error {
	began := r.options.Now()
	if began.Sub(r.usageAt).Abs() < usageEvery {
		return nil
	}
	r.usageAt = began
	return r.query(ctx, pbsproto.JobQuery{Where: pbsproto.Attrs{pbsproto.InState("RSE")}}, nil)
}

// readWanted asks for single jobs, unless reading all is quicker.
func (r *Reader) readWanted(ctx context.Context) error {
	if len(r.wanted) > max(mostByID, len(r.jobs)/4) {
		r.needFull = true
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(r.wanted)) {
		if err := r.readJob(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readJob(ctx context.Context, id string) (err error) {
	found := false
	// The server would take anything else for a queue's name, or for all jobs.
	if _, rest := leadingNumber(id); rest != id {
		err = r.query(ctx, pbsproto.JobQuery{ID: id}, func(got string) { found = found || got == id })
	}
	if err != nil && !errors.Is(err, pbsproto.CodeUnknownJob) {
		return err
	}
	if !found {
		r.missing(id, r.options.Now())
	}
	return nil
}

// readSlotLimits learns the limits of new arrays. That takes a pass over all jobs,
// and is needed only where the server does not hold the elements beyond them itself.
func (r *Reader) readSlotLimits(ctx context.Context) error {
	limits := map[string]int64{}
	if len(r.newElements) > 0 && quirksOf(r.info.Version).showsSlotLimits && !holdsBeyondSlotLimits(r.server) {
		err := r.client.EachJob(ctx, pbsproto.JobQuery{Attrs: []string{"job_array_request"}, SummarizeArrays: true}, func(o pbsproto.Object) {
			if _, limit, limited := strings.Cut(o.Get("job_array_request"), "%"); limited {
				limits[o.Name] = max(0, number(limit))
			}
		})
		if err != nil {
			return err
		}
	}
	for array, elements := range r.newElements {
		r.setSlotLimit(array, elements, limits[array])
	}
	return nil
}
