package command

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched/store"
)

var auditSpec = &spec{
	name:     "audit",
	operands: "[WORD...]",
	summary:  "Show who changed what, oldest first",
	details: `Words keep it to the entries that contain all of them, such as a job id or a name.
A TIME is ` + timeForms + `.`,
	examples: []string{"audit", "audit --since -7d alice hold"},
	role:     admin.Viewer, anytime: true, maxOperands: many,
	define: func(flags *pflag.FlagSet) action {
		since := flags.String("since", "", "only from `TIME` on")
		newest := flags.Uint32P("lines", "n", 50, "only the newest `N`; 0 for all")
		return func(r *request, words []string) (result, error) {
			period, err := r.period(*since, "")
			if err != nil {
				return nil, err
			}
			limit := int(*newest)
			if len(words) > 0 {
				limit = 0
			}
			entries, err := r.daemon.Audit(r.ctx, period.Start, limit)
			if err != nil {
				return nil, err
			}
			entries = slices.DeleteFunc(entries, func(e store.Entry) bool {
				text := strings.Join([]string{e.Actor, e.Action, e.Target, e.Detail}, " ")
				return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
			})
			if *newest > 0 {
				entries = entries[max(len(entries)-int(*newest), 0):]
			}
			return &auditLog{Entries: append([]store.Entry{}, entries...)}, nil
		}
	},
}

type auditLog struct {
	heading
	Entries []store.Entry `json:"entries"`
}

func (a *auditLog) text(p *printer) {
	p.table([]string{"TIME", "WHO", "ACTION", "TARGET", "DETAIL"}, mapped(a.Entries, func(e store.Entry) []string {
		return []string{p.stamp(e.Time), e.Actor, e.Action, e.Target, e.Detail}
	}))
}
