package command

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

type fairshareTable struct {
	heading
	Window  sched.Duration `json:"window"`
	Decay   float64        `json:"decay"`
	Windows []sched.Usage  `json:"windows"` // the whole cluster's, newest first
	Shares  []report.Share `json:"shares"`

	verbose bool
}

func diagnoseFairshare(r *request, o diagnoseOptions) (result, error) {
	policy := r.view.Policy.Fairshare
	t := &fairshareTable{Window: policy.Window, Decay: policy.Decay, verbose: o.verbose}
	t.Shares, t.Windows = r.rows.Shares()
	within := "user in " + policy.UsersWithin
	t.Shares = slices.DeleteFunc(t.Shares, func(s report.Share) bool {
		return !o.named(s.Name) || s.Within != "" && s.Kind != within
	})
	if len(t.Shares) == 0 && len(o.names) > 0 {
		return nil, fmt.Errorf("no usage, share or job is known for %s", some(o.names))
	}
	return t, nil
}

const dashes = "-------"

func targetText(t sched.Target) string {
	switch {
	case t.Percent == 0:
		return dashes
	case t.Kind == sched.TargetFloor:
		return decimal(t.Percent, 2) + "+"
	case t.Kind == sched.TargetCeiling:
		return decimal(t.Percent, 2) + "-"
	}
	return decimal(t.Percent, 2) + " "
}

func (t *fairshareTable) text(p *printer) {
	// As in Maui, windows without usage are left out.
	const fitting = 4
	var shown []int
	for i, u := range t.Windows {
		if (i == 0 || u.Cost > 0) && (t.verbose || len(shown) < fitting) {
			shown = append(shown, i)
		}
	}
	columns := append(units.Columns{-14, 7, 7, 5, 10, 9}, slices.Repeat(units.Columns{8}, len(shown))...)
	row := func(color tint, window func(int) string, cells ...string) {
		p.tintedRow(color, columns, append(cells, mapped(shown, window)...)...)
	}

	p.line("FairShare Information")
	p.blank()
	p.line("Depth: %d intervals   Interval Length: %s   Decay Rate: %.2f", len(t.Windows), t.Window, t.Decay)
	p.blank()
	p.line("%% is of the decayed cost, in which GPUs count as cores. Hours are those of the last %s.", units.FormatDuration(t.Window*sched.Duration(len(t.Windows))))
	p.blank()
	total, weight := report.SumUsage(t.Windows), func(i int) string { return decimal(math.Pow(t.Decay, float64(i)), 4) }
	row(bold, whole[int], "FSInterval", "%", "Target", "Use", "CoreHours", "GPUHours")
	row(plain, weight, "FSWeight", dashes, dashes, "-", dashes, dashes)
	row(plain, func(i int) string { return decimal(hours(t.Windows[i].Cost), 1) },
		"TotalUsage", "100.00", dashes, "-", decimal(hours(total.CoreSeconds), 1), decimal(hours(total.GPUSeconds), 1))

	for _, kind := range []sched.Kind{sched.User, sched.UserInGroup, sched.UserInAccount, sched.Group, sched.Account, sched.QOS, sched.QueueKind} {
		title := strings.NewReplacer("ACCOUNT", "ACCT", "QUEUE", "CLASS").Replace(strings.ToUpper(string(kind)))
		for i := range t.Shares {
			s := &t.Shares[i]
			if s.Kind != kind {
				continue
			}
			if title != "" {
				p.blank()
				p.tinted(bold, "%s", title)
				p.line("-------------")
				title = ""
			}
			name, color := word(report.Label(s.Credential)), plain
			if s.Verdict() == report.OverTarget {
				color = yellow
			}
			if s.Verdict() == report.OverTarget || s.Verdict() == report.UnderTarget {
				name += "*"
			}
			row(color, func(i int) string {
				if i >= len(s.Windows) || s.Windows[i].Cost == 0 {
					return dashes
				}
				return decimal(units.Percent(s.Windows[i].Cost, t.Windows[i].Cost), 2)
			}, name, decimal(s.Percent, 2), targetText(s.Target), string(s.Verdict()), decimal(hours(s.Used.CoreSeconds), 1), decimal(hours(s.Used.GPUSeconds), 1))
		}
	}
}
