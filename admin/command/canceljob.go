package command

import (
	"github.com/spf13/pflag"
)

var canceljobSpec = &spec{
	name:     "canceljob",
	operands: "JOB...",
	summary:  "Cancel jobs, waiting or running",
	details:  jobForms,
	examples: []string{"canceljob 4012 4015", "canceljob '4013[5-20]'"},
	ownJobs:  true, minOperands: 1, maxOperands: many,
	complete: jobIDs,
	define:   func(*pflag.FlagSet) action { return (*request).cancel },
}

func (r *request) cancel(operands []string) (result, error) {
	return r.controlJobs(operands, "cancelled", r.daemon.Cancel)
}
