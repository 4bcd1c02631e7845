package check

import (
	"context"
	"fmt"

	"lanai/sched/torque/accounting"
	"lanai/sched/torque/request"
	"lanai/sched/units"
)

const (
	pastDays   = 90 // how much of the accounting log is read
	shownWords = 10
)

// checkPastJobs counts, by word, the jobs in the accounting log that would now be blocked.
func (r *Report) checkPastJobs(ctx context.Context, s *site, dir string) {
	var (
		runs    accounting.Runs
		blocked request.Tally
		ended   int
	)
	log := accounting.Log{Dir: dir}
	_, err := log.Read(log.At(s.Time.AddDate(0, 0, -pastDays)), func(record accounting.Record) error {
		if record.Kind != accounting.Ended {
			return nil
		}
		if run, ran := runs.Add(record); ran {
			ended++
			blocked.Add(run.Job.ID, s.BlockingWords(run.Job.Queue, run.Spec))
		}
		return ctx.Err()
	})
	past := fmt.Sprintf("of the %s that ran in the last %d days", units.Count(ended, "job"), pastDays)
	switch {
	case err != nil && ended > 0: // checkAccounting has told of a log that cannot be read at all
		r.add(Warning, "requests", "only a part of the accounting log could be read: "+err.Error())
	case ended > 0 && blocked.Jobs == 0:
		r.add(OK, "requests", "no word would block any "+past)
	}
	words := blocked.Words()
	for _, w := range words[:min(len(words), shownWords)] {
		r.add(Warning, "requests", fmt.Sprintf("%s would now block %d %s, such as %s. To run such jobs without it, add %q to requests.ignore",
			w.Word, w.Jobs, past, w.First, w.Word))
	}
	if len(words) > shownWords {
		r.add(Warning, "requests", fmt.Sprintf("so would %s; %d jobs in all. See lanai simulate --json", units.Count(len(words)-shownWords, "more word"), blocked.Jobs))
	}
}
