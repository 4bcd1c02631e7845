package demo

import (
	"fmt"
	"slices"

	"lanai/sched"
	"lanai/sched/daemon"
)

// Tour says what to try first.
func Tour(v *daemon.View, sshLine string) string {
	job := "JOB"
	if i := slices.IndexFunc(v.Plan.Waiting, func(w sched.Wait) bool { return w.Promise != 0 }); i >= 0 {
		job = sched.ShortID(v.Plan.Waiting[i].Job.ID)
	}
	return fmt.Sprintf(`
This cluster is simulated; the scheduler is real. Ctrl-D leaves. Try:
  top          the view above, live      checkjob %-5s why that job waits
  showq        the queue, as in Maui     showgpus       sick and idle GPUs
  diagnose -f  who is over their share   showplan       what starts when
Or, from another terminal:
  %s
`, job, sshLine)
}
