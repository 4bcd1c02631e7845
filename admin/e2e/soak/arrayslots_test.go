package soak

import "testing"

// slotRefusals finds starts that the server refused for an array's slot limit although
// lanai could have known better. Torque does not show how many slots it counts as used,
// so lanai may learn that from one refusal. It may try again after its own restart, or
// after a while, since lost slots can come back.
type slotRefusals struct {
	last map[string]seconds // by array
}

const slotsRetriedAfter = 10 * 60

func (c *slotRefusals) check(h *history, report reporter) {
	for _, id := range h.refusedSlot {
		array := h.records[id].array()
		if last := c.last[array]; last > h.stopped && h.now-last < slotsRetriedAfter {
			report(id, "was refused for its array's slot limit, as an element was at %d", last)
		}
		c.last[array] = h.now
	}
}

func newSlotRefusals() *slotRefusals { return &slotRefusals{last: map[string]seconds{}} }

func TestSlotRefusalsCheck(t *testing.T) {
	for want, between := range map[string]seconds{"was refused": 30, "": slotsRetriedAfter} {
		s := newStage(t, newSlotRefusals().check)
		j := waitingJob("1[1]", "alice", 1)
		s.refusedSlot = []string{j.id}
		s.show(j)
		s.now += between
		s.show(j)
		s.expect(want)
	}
}
