package top

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

// wide is the width from which jobs show their names and queues beside long reasons.
const wide = 110

// jobTable ends each row with a duration and a text.
func jobTable(jobs []Job, named bool, titles [3]string, ending func(*Job) (sched.Duration, string)) []string {
	columns := []column{{titles[0], 20, false}, {"USER", 10, false}, {"NAME", 16, false}, {"QUEUE", 10, false},
		{"CORES", 8, true}, {"GPUS", 8, true}, {titles[1], 8, true}, {title: titles[2]}}
	rows := make([][]string, len(jobs))
	for i := range jobs {
		j, gpus := &jobs[i], "-"
		if j.GPUs > 0 {
			gpus = strconv.FormatInt(j.GPUs, 10)
		}
		duration, text := ending(j)
		if j.Private {
			gpus, text = "", strings.TrimSpace(text+" (private)")
		}
		rows[i] = []string{j.ID, j.User, j.Name, j.Queue, strconv.FormatInt(j.Cores, 10), gpus, brief(duration), text}
		if !named {
			rows[i] = slices.Delete(rows[i], 2, 4)
		}
	}
	if !named {
		columns = slices.Delete(columns, 2, 4)
	}
	return table(columns, rows, func(i int) lipgloss.Style {
		switch {
		case jobs[i].Blocked || jobs[i].State == sched.Suspended:
			return caution
		case jobs[i].Promise != 0:
			return accent
		}
		return plain
	})
}

func waitingTable(jobs []Job, now sched.Time, width int) []string {
	return jobTable(jobs, width >= wide, [3]string{"WAITING", "TIME", "WHY"}, func(j *Job) (sched.Duration, string) {
		if j.Promise > now {
			text := "promised a start within " + brief(sched.Duration(j.Promise-now))
			// A promise alone would not say why the job waits beside idle nodes.
			if strings.Contains(j.Reason.Text, "reservation ") {
				text = j.Reason.Text + "; " + text
			}
			return j.Walltime, text
		}
		// The usual reason then fits in 80 columns.
		return j.Walltime, strings.Replace(j.Reason.Text, "the resources that it needs", "resources", 1)
	})
}

func runningTable(jobs []Job, now sched.Time) []string {
	return jobTable(jobs, true, [3]string{"RUNNING", "LEFT", "WHERE"}, func(j *Job) (sched.Duration, string) {
		const shown = 3
		var words []string
		if j.State != sched.Running {
			words = append(words, "("+string(j.State)+")")
		}
		for _, slot := range j.Where[:min(len(j.Where), shown)] {
			words = append(words, slot.Node)
		}
		if more := len(j.Where) - shown; more > 0 {
			words = append(words, fmt.Sprintf("+%d", more))
		}
		return sched.Duration(j.End - now), strings.Join(words, " ")
	})
}

// reservationLines gives each reservation a line, up to height of them.
func reservationLines(all []Reservation, now sched.Time, width, height int) []string {
	var lines []string
	for _, r := range all[:max(min(len(all), height), 0)] {
		begins, lasts := "now", "with no end"
		if r.Start > now {
			begins = "in " + brief(sched.Duration(r.Start-now))
		}
		if length := sched.Duration(r.End - max(r.Start, now)); length < sched.Endless/2 {
			lasts = "for " + brief(length)
		}
		text := fmt.Sprintf("%s  %s, %s  %s", r.Name, begins, lasts, r.Nodes)
		if !r.Each.IsZero() {
			text += " (" + r.Each.String() + " on each)"
		}
		lines = append(lines, accent.Render("Reserved: ")+units.Printable(text))
	}
	return withMore(lines, len(all)-len(lines), width)
}

// withMore ends the last line by saying how many more there are.
func withMore(lines []string, more, width int) []string {
	if last := len(lines) - 1; more > 0 && last >= 0 {
		rest := fmt.Sprintf(" (and %d more)", more)
		lines[last] = cut(lines[last], width-len(rest)) + rest
	}
	return lines
}

func (s *Share) style() lipgloss.Style {
	if s.Verdict == report.OverTarget {
		return caution
	}
	return plain
}

func (s *Share) target() string {
	if s.Target == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", s.Target)
}

func shareTable(shares []Share) []string {
	rows := make([][]string, len(shares))
	for i, s := range shares {
		rows[i] = []string{report.Label(s.Credential), string(s.Kind), fmt.Sprintf("%.1f%%", s.Percent), s.target(),
			fmt.Sprintf("%.0f", s.CoreHours), fmt.Sprintf("%.0f", s.GPUHours), string(s.Verdict)}
	}
	columns := []column{{"SHARES", 24, false}, {"KIND", 16, false}, {"  USED", 8, true}, {" TARGET", 8, true},
		{" CORE-HOURS", 14, true}, {" GPU-HOURS", 14, true}, {title: "STANDING"}}
	return table(columns, rows, func(i int) lipgloss.Style { return shares[i].style() })
}

// stripShares picks the first kind of credential, and the users who share within
// those. It leaves out a user who is alone in her group, and so has all of it.
func stripShares(all []Share) []Share {
	members := map[string]int{}
	for i := range all {
		members[all[i].Within]++
	}
	return slices.DeleteFunc(slices.Clone(all), func(s Share) bool {
		if s.Within != "" {
			return members[s.Within] == 1
		}
		return s.Kind != all[0].Kind
	})
}

// shareStrip shows the heaviest users or groups side by side, in at most height lines.
func shareStrip(shares []Share, width, height int) []string {
	const figures = 18
	shares = stripShares(shares)
	nameWidth := 8
	if slices.ContainsFunc(shares, func(s Share) bool { return s.Within != "" }) {
		nameWidth = 16
	}
	cellWidth := nameWidth + figures
	if len(shares) == 0 || height < 2 {
		return nil
	}
	across := max((width+1)/(cellWidth+1), 1)
	shares = shares[:min(len(shares), across*(height-1))]
	lines := make([]string, ceilDiv(len(shares), across))
	for i, s := range shares {
		cell := fmt.Sprintf("%s %4.1f/%-5s", left(units.Printable(report.Label(s.Credential)), nameWidth), s.Percent, s.target())
		if s.Verdict == report.OverTarget {
			cell += " over"
		}
		lines[i%len(lines)] += s.style().Render(left(cell, cellWidth)) + " "
	}
	for i := range lines {
		lines[i] = strings.TrimSuffix(lines[i], " ")
	}
	return append([]string{bold.Render("SHARES") + " used/target"}, lines...)
}
