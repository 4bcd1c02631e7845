package daemon

import (
	"testing"
	"time"
)

func TestAStallIsNoJumpOfTheClock(t *testing.T) {
	for stallAt := range 8 {
		now, readings := time.Now(), 0
		c := newClock(func() time.Time {
			if readings++; readings == stallAt {
				now = now.Add(2 * leastJump)
			}
			return now
		})
		for range 3 {
			if jump := c.jump(); jump != 0 {
				t.Errorf("a stall before reading %d is taken for a jump of %v", stallAt, jump)
			}
		}
	}
}
