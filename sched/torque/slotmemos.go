package torque

import (
	"encoding/json"

	"lanai/sched"
	"lanai/sched/rm"
)

// slotMemo is what must outlast a restart of lanai for one array, since the elements
// that showed it may have left the server by then. It is stored as JSON under the
// array's id, so its names are part of the stored format.
type slotMemo struct {
	slotSummary
	LostBy map[string]int64 `json:"lost_by,omitempty"`
}

// slotSummary is the part of a slotMemo that is cheap to compare. It changes whenever the rest does.
type slotSummary struct {
	// Submitted is that of the newest element. It tells the array from a later one with the same id.
	Submitted    sched.Time `json:"submitted"`
	MostAdmitted int64      `json:"most_admitted,omitempty"`
	Limited      bool       `json:"limited,omitempty"`
	Lost         int64      `json:"lost,omitempty"`

	// The rest is from slotEvidence.
	Unshown   int64 `json:"unshown,omitempty"`
	Refusals  int   `json:"refusals,omitempty"`
	Limit     int64 `json:"limit,omitempty"`
	LeastLost int64 `json:"least_lost,omitempty"`
}

// recallArrays adds what an earlier lanai knew to the arrays of the first read, and removes the other memos.
func (r *Reader) recallArrays(changes rm.Memos) {
	for name, text := range r.options.Memos {
		var m slotMemo
		a := r.arrays[name]
		if a == nil || json.Unmarshal([]byte(text), &m) != nil || a.firstSubmitted > m.Submitted {
			changes[name] = ""
			continue
		}
		a.noted, a.mostAdmitted, a.limited = m.slotSummary, m.MostAdmitted, m.Limited
		for id, lost := range m.LostBy {
			a.noteLost(id, lost)
		}
		r.shared.update(func() {
			r.shared.arrays[name] = slotEvidence{unshown: m.Unshown, refusals: m.Refusals, limit: m.Limit, leastLost: m.LeastLost}
		})
	}
	r.options.Memos = nil
}

// memo returns the array's memo, if that has changed since it was last returned or recalled.
func (a *arraySlots) memo(e slotEvidence) (text string, changed bool) {
	summary := slotSummary{
		Submitted: max(a.lastSubmitted, a.noted.Submitted), MostAdmitted: a.mostAdmitted, Limited: a.limited, Lost: a.lost,
		Unshown: e.unshown, Refusals: e.refusals, Limit: e.limit, LeastLost: e.leastLost,
	}
	if summary == a.noted {
		return "", false
	}
	a.noted = summary
	data, err := json.Marshal(slotMemo{summary, a.lostBy})
	return string(data), err == nil
}
