package torque

import (
	"testing"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
)

// storedMemo has every field set. Sites have memos like it on disk, so it is never edited.
const storedMemo = `{"submitted":100,"most_admitted":9,"limited":true,"lost":3,"unshown":4,"refusals":5,"limit":8,"least_lost":7,"lost_by":{"1[1].head":3}}`

func TestAStoredMemoIsRecalledOnlyForItsOwnArray(t *testing.T) {
	for name, c := range map[string]struct {
		array, text string
		submitted   sched.Time
		recalled    bool
	}{
		"the same array":           {"1[].head", storedMemo, 100, true},
		"a later one with that id": {"1[].head", storedMemo, 101, false},
		"the array has gone":       {"2[].head", storedMemo, 100, false},
		"the memo is damaged":      {"1[].head", "{", 100, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := NewReader(pbsproto.New(pbsproto.Config{}), Options{Memos: rm.Memos{"1[].head": c.text}})
			r.tally(&Job{RMJob: RMJob{Job: &sched.Job{ID: "element", Array: c.array, Submitted: c.submitted}}}, 1)
			changes := rm.Memos{}
			r.recallArrays(changes)
			a := r.arrays[c.array]
			a.noted = slotSummary{}
			text, _ := a.memo(r.shared.slotEvidence(c.array))
			if _, removed := changes["1[].head"]; removed == c.recalled || (text == storedMemo) != c.recalled {
				t.Errorf("it would now store %s, and the old memo is removed: %v", text, removed)
			}
		})
	}
}
