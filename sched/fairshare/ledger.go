package fairshare

import (
	"maps"
	"math"
	"slices"

	"lanai/sched"
)

// Ledger holds recent usage by credential, in decaying windows.
type Ledger struct {
	window    sched.Duration
	weights   []float64 // of each window, newest first
	histories map[sched.Credential]*history
	byOwner   map[sched.Owner][]*history // saves hashing each credential at each charge
	arrivals  int                        // how often a history with no recent usage has been charged
}

// history is one credential's usage.
type history struct {
	newest  int64         // the number of the window that windows[0] is
	windows []sched.Usage // newest first
}

// NewLedger returns an empty ledger.
func NewLedger(p sched.FairsharePolicy) *Ledger {
	l := &Ledger{window: max(p.Window, sched.Second), histories: map[sched.Credential]*history{}, byOwner: map[sched.Owner][]*history{}}
	for i := range max(p.Windows, 1) {
		l.weights = append(l.weights, math.Pow(p.Decay, float64(i)))
	}
	return l
}

// Charge adds rate for each second from from up to to, to all of the owner's
// credentials and to the cluster's total.
func (l *Ledger) Charge(o sched.Owner, rate sched.Usage, from, to sched.Time) {
	histories, known := l.byOwner[o]
	if !known {
		for _, c := range append(o.Credentials(), sched.Credential{}) {
			histories = append(histories, l.history(c))
		}
		l.byOwner[o] = histories
	}
	if to <= 0 {
		return
	}
	// Earlier windows would be pushed out again, so the work is bounded whatever the times.
	from = max(from, sched.Time(max(l.number(to-1)-int64(len(l.weights)-1), 0))*sched.Time(l.window))
	for from < to {
		number := l.number(from)
		end := from + min(to-from, sched.Time(l.window)-from%sched.Time(l.window))
		used := rate.Times(float64(end - from))
		for _, h := range histories {
			l.add(h, number, used)
		}
		from = end
	}
}

// Add records one figure in the window that holds at. The zero Credential is
// the cluster's total.
func (l *Ledger) Add(at sched.Time, c sched.Credential, u sched.Usage) {
	l.add(l.history(c), l.number(at), u)
}

// Totals returns the whole cluster's usage by window, newest first.
func (l *Ledger) Totals(now sched.Time) []sched.Usage {
	return l.byWindow(l.histories[sched.Credential{}], now)
}

// Clone returns a copy that later charges leave alone.
func (l *Ledger) Clone() *Ledger {
	clone := &Ledger{window: l.window, weights: l.weights, histories: maps.Clone(l.histories), byOwner: map[sched.Owner][]*history{}}
	for c, h := range clone.histories {
		clone.histories[c] = &history{h.newest, slices.Clone(h.windows)}
	}
	return clone
}

func (l *Ledger) number(t sched.Time) int64 { return int64(t) / int64(l.window) }

func (l *Ledger) history(c sched.Credential) *history {
	h := l.histories[c]
	if h == nil {
		h = &history{windows: make([]sched.Usage, len(l.weights))}
		l.histories[c] = h
	}
	return h
}

func (l *Ledger) add(h *history, number int64, u sched.Usage) {
	if number > h.newest {
		shift := min(number-h.newest, int64(len(h.windows)))
		copy(h.windows[shift:], h.windows)
		clear(h.windows[:shift])
		h.newest = number
	}
	if age := h.newest - number; age < int64(len(h.windows)) {
		if h.windows[age].Cost == 0 && l.cost(h, h.newest) == 0 {
			l.arrivals++
		}
		h.windows[age] = h.windows[age].Plus(u)
	}
}

// cost returns a history's decayed cost in the window of that number.
func (l *Ledger) cost(h *history, number int64) float64 {
	if h == nil {
		return 0
	}
	// If the clock was set back, the newest usage counts as current.
	age := int(min(max(number-h.newest, 0), int64(len(l.weights))))
	var sum float64
	for i, weight := range l.weights[age:] {
		sum += weight * h.windows[i].Cost
	}
	return sum
}

func (l *Ledger) byWindow(h *history, now sched.Time) []sched.Usage {
	list := make([]sched.Usage, len(l.weights))
	if h != nil {
		copy(list[min(max(l.number(now)-h.newest, 0), int64(len(list))):], h.windows)
	}
	return list
}
