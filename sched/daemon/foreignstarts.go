package daemon

import "time"

// foreignWatch looks out for a second scheduler that could not be found when lanai
// connected. It holds the times, on the steady clock, of the latest starts that lanai did not make.
type foreignWatch []time.Duration

// note takes in such a start, and reports whether it is the one that makes the watch suspect a scheduler.
func (w *foreignWatch) note(now time.Duration) bool {
	suspected := w.suspects(now)
	*w = append((*w)[max(len(*w)+1-foreignStarts, 0):], now)
	return !suspected && w.suspects(now)
}

func (w *foreignWatch) suspects(now time.Duration) bool {
	return len(*w) == foreignStarts && now-(*w)[0] < foreignSpan
}
