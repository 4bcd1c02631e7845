package sim

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"lanai/sched/units"
)

// WriteSchedule writes a CSV with a row for each job of each run, in the trace's own seconds.
func (r *Report) WriteSchedule(w io.Writer) error {
	out := csv.NewWriter(w)
	// A csv.Writer keeps its first error for Error.
	_ = out.Write([]string{"job", "start", "submit", "end", "wait", "walltime", "cores", "gpus", "user", "hosts", "fate", "reason", "config"})
	for _, run := range r.Runs {
		for i := range run.Outcomes {
			_ = out.Write(r.scheduleRow(&run.Outcomes[i], run.Config))
		}
	}
	out.Flush()
	return out.Error()
}

func (r *Report) scheduleRow(o *Outcome, config string) []string {
	var start, end, wait string
	if o.Started() {
		start, wait = digits(o.Start-r.origin), digits(o.Wait())
	}
	if o.End != 0 {
		end = digits(o.End - r.origin)
	}
	hosts := make([]string, len(o.Placement))
	for i, slot := range o.Placement {
		hosts[i] = slot.Node
	}
	j, total := o.Job, o.Job.Request.Total()
	return []string{
		textCell(j.ID), start, digits(j.Submitted - r.origin), end, wait, digits(j.Request.Walltime),
		digits(total.Cores), digits(total.GPUs), textCell(j.User), textCell(strings.Join(hosts, "+")),
		string(o.Fate), textCell(o.Reason), textCell(config),
	}
}

func digits[N ~int | ~int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// textCell keeps a spreadsheet from taking a user's text for a formula.
func textCell(text string) string {
	if text = units.Printable(text); text != "" && strings.ContainsRune("=+-@", rune(text[0])) {
		return "'" + text
	}
	return text
}
