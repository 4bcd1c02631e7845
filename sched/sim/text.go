package sim

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"lanai/sched"
	"lanai/sched/units"
)

// How much of a long list the text shows. JSON has all of it.
const (
	sharesShown   = 8
	refusalsShown = 5
	wordsShown    = 10
)

// WriteText writes the report as a table with a column for each run.
func (r *Report) WriteText(w io.Writer) error {
	lines := []string{fmt.Sprintf("%s: %s on %s with %s", r.Format, units.Count(r.Jobs, "job"), units.Count(r.Nodes, "node"), r.Capacity)}
	for _, l := range r.LeftOut {
		lines = append(lines, fmt.Sprintf("Left out %s: %s (first at %s)", units.Count(l.Count, "record"), l.Why, l.First))
	}
	lines = slices.Concat(lines, r.Notes, []string{""}, aligned(slices.Concat(r.figureRows(), r.shareRows())))
	for _, run := range r.Runs {
		lines = append(lines, run.remarks()...)
	}
	for i := range lines {
		lines[i] = units.Printable(lines[i])
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}

func (r *Report) row(label string, cell func(*Run) string) []string {
	row := []string{label}
	for _, run := range r.Runs {
		row = append(row, cell(run))
	}
	return row
}

func (r *Report) figureRows() [][]string {
	rows := [][]string{r.row("", func(x *Run) string { return x.Config })}
	add := func(label string, cell func(*Run) string) { rows = append(rows, r.row(label, cell)) }
	inAny := func(count func(*Run) int) bool {
		return slices.ContainsFunc(r.Runs, func(x *Run) bool { return count(x) > 0 })
	}
	addIfAny := func(label string, count func(*Run) int) {
		if inAny(count) {
			add(label, func(x *Run) string { return digits(count(x)) })
		}
	}
	addWaits := func(label string, of func(*Run) Waits) {
		add(label, func(x *Run) string { return digits(of(x).Jobs) })
		add("  Mean wait", func(x *Run) string { return span(of(x).Mean) })
		add("  Median wait", func(x *Run) string { return span(of(x).Median) })
		add("  Longest wait", func(x *Run) string { return span(float64(of(x).Longest)) })
		add("  Mean bounded slowdown", func(x *Run) string { return fmt.Sprintf("%.2f", of(x).Slowdown) })
	}
	addWaits("Jobs started", func(x *Run) Waits { return x.All })
	if inAny(func(x *Run) int { return min(x.GPU.Jobs, x.CPU.Jobs) }) {
		addWaits("GPU jobs", func(x *Run) Waits { return x.GPU })
		addWaits("CPU jobs", func(x *Run) Waits { return x.CPU })
	}
	addIfAny("Jobs that cannot run", func(x *Run) int { return x.CannotRun })
	addIfAny("Jobs not reached", func(x *Run) int { return x.Unstarted })
	add("Time covered", func(x *Run) string { return span(float64(x.Span)) })
	add("Core use", func(x *Run) string { return percent(100 * x.CoreUse) })
	if r.Capacity.GPUs > 0 {
		add("GPU use", func(x *Run) string { return percent(100 * x.GPUUse) })
	}
	add("Backfilled", func(x *Run) string { return digits(x.Backfilled) })
	add("Promised a start", func(x *Run) string { return digits(x.Promised) })
	add("Promises late", func(x *Run) string { return digits(x.LatePromises) })
	addIfAny("Preemptions", func(x *Run) int { return x.Preemptions })
	return rows
}

// shareRows lists the largest of each kind of which there are several.
func (r *Report) shareRows() [][]string {
	var rows [][]string
	for _, kind := range sched.Kinds {
		var names []string
		shares := map[*Run]map[string]Share{}
		listed := map[string]bool{}
		for _, run := range r.Runs {
			shares[run] = map[string]Share{}
			for _, s := range run.Shares {
				if s.Kind != kind {
					continue
				}
				if shares[run][s.Name] = s; !listed[s.Name] {
					names, listed[s.Name] = append(names, s.Name), true
				}
			}
		}
		if len(names) < 2 {
			continue
		}
		title := "Share (mean wait) by " + string(kind)
		if len(names) > sharesShown {
			title += fmt.Sprintf(", top %d of %d", sharesShown, len(names))
		}
		rows = append(rows, nil, []string{title})
		for _, name := range names[:min(len(names), sharesShown)] {
			rows = append(rows, r.row(fmt.Sprintf("  %.32s", name), func(x *Run) string {
				s := shares[x][name]
				return fmt.Sprintf("%s %9s", percent(s.Percent), "("+span(s.MeanWait)+")")
			}))
		}
	}
	return rows
}

func (x *Run) remarks() []string {
	var lines []string
	for _, refusal := range x.Refusals[:min(len(x.Refusals), refusalsShown)] {
		lines = append(lines, fmt.Sprintf("%s: %s cannot run (first: %s): %s", x.Config, units.Count(refusal.Jobs, "job"), refusal.First, refusal.Why))
	}
	if more := len(x.Refusals) - refusalsShown; more > 0 {
		lines = append(lines, fmt.Sprintf("%s: %s; --json and --schedule list all", x.Config, units.Count(more, "more reason")))
	}
	for _, w := range x.BlockedWords[:min(len(x.BlockedWords), wordsShown)] {
		lines = append(lines, fmt.Sprintf("%s: the word %s would block %s (first: %s); requests.ignore lifts that", x.Config, w.Word, units.Count(w.Jobs, "job"), w.First))
	}
	if more := len(x.BlockedWords) - wordsShown; more > 0 {
		lines = append(lines, fmt.Sprintf("%s: %s; --json lists all", x.Config, units.Count(more, "more word")))
	}
	for _, warning := range x.Warnings {
		lines = append(lines, x.Config+": "+warning)
	}
	if len(lines) == 0 {
		return nil
	}
	return append([]string{""}, lines...)
}

// aligned sets labels to the left and figures to the right. A row of one cell is a title.
func aligned(rows [][]string) []string {
	isTitle := func(row []string) bool { return len(row) == 1 }
	columns := units.FitColumns(slices.DeleteFunc(slices.Clone(rows), isTitle), utf8.RuneCountInString)
	columns[0] = -columns[0]
	for i := 1; i < len(columns); i++ {
		columns[i] += 2
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = string(columns.AppendRow(nil, utf8.RuneCountInString, row...))
	}
	return lines
}

func percent(p float64) string { return fmt.Sprintf("%.1f%%", p) }

func span(seconds float64) string { return sched.Duration(math.Round(seconds)).Brief() }
