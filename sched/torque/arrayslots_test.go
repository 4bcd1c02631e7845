package torque

import "testing"

func TestOnlyTwoReadsRaiseASlotLimit(t *testing.T) {
	type read struct {
		admitted int64
		whole    bool
	}
	for name, c := range map[string]struct {
		reads []read
		limit int64 // 0 for none
	}{
		"an ended element is shown beside its successor": {[]read{{3, true}}, 2},
		"and is not read again yet":                      {[]read{{3, false}, {3, false}}, 2},
		"and later another is":                           {[]read{{3, true}, {2, true}, {3, true}}, 2},
		"the server was still releasing the elements":    {[]read{{6, false}, {6, true}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			a, q := &arraySlots{admitted: 2, heldBack: 4}, quirks{keepsSlots: true}
			terms := a.terms(slotEvidence{}, q, false, true)
			for _, r := range c.reads {
				a.admitted, a.heldBack = r.admitted, 0
				terms = a.terms(slotEvidence{}, q, false, r.whole)
			}
			if terms.limit != c.limit {
				t.Errorf("the limit is %d, want %d", terms.limit, c.limit)
			}
		})
	}
}
