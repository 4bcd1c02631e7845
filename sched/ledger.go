package sched

import (
	"maps"
	"math"
	"slices"
)

// Usage is what jobs have used, or as a rate what they use in a second.
type Usage struct {
	Cost        float64 `json:"cost"` // in core-seconds; what fairshare counts
	CoreSeconds float64 `json:"core_seconds"`
	GPUSeconds  float64 `json:"gpu_seconds"`
}

// Plus returns the sum of u and o.
func (u Usage) Plus(o Usage) Usage {
	return Usage{u.Cost + o.Cost, u.CoreSeconds + o.CoreSeconds, u.GPUSeconds + o.GPUSeconds}
}

// Times returns u scaled by f.
func (u Usage) Times(f float64) Usage { return Usage{u.Cost * f, u.CoreSeconds * f, u.GPUSeconds * f} }

// Ledger holds recent usage by credential, in decaying windows.
type Ledger struct {
	window   Duration
	weights  []float64 // of each window, newest first
	accounts map[Credential]*account
	byOwner  map[Owner][]*account // saves hashing each credential at each charge
	arrivals int                  // how often an account with no recent usage has been charged
}

// account is one credential's usage.
type account struct {
	newest  int64   // the number of the window that windows[0] is
	windows []Usage // newest first
}

// NewLedger returns an empty ledger.
func NewLedger(p FairsharePolicy) *Ledger {
	l := &Ledger{window: max(p.Window, Second), accounts: map[Credential]*account{}, byOwner: map[Owner][]*account{}}
	for i := range max(p.Windows, 1) {
		l.weights = append(l.weights, math.Pow(p.Decay, float64(i)))
	}
	return l
}

// Charge adds rate for each second from from up to to, to all of the owner's
// credentials and to the cluster's total.
func (l *Ledger) Charge(o Owner, rate Usage, from, to Time) {
	accounts, known := l.byOwner[o]
	if !known {
		for _, c := range append(o.Credentials(), Credential{}) {
			accounts = append(accounts, l.account(c))
		}
		l.byOwner[o] = accounts
	}
	if to <= 0 {
		return
	}
	// Earlier windows would be pushed out again, so the work is bounded whatever the times.
	from = max(from, Time(max(l.number(to-1)-int64(len(l.weights)-1), 0))*Time(l.window))
	for from < to {
		number := l.number(from)
		end := from + min(to-from, Time(l.window)-from%Time(l.window))
		used := rate.Times(float64(end - from))
		for _, a := range accounts {
			l.add(a, number, used)
		}
		from = end
	}
}

// Add records one figure in the window that holds at. The zero Credential is
// the cluster's total.
func (l *Ledger) Add(at Time, c Credential, u Usage) { l.add(l.account(c), l.number(at), u) }

// Totals returns the whole cluster's usage by window, newest first.
func (l *Ledger) Totals(now Time) []Usage { return l.byWindow(l.accounts[Credential{}], now) }

// Clone returns a copy that later charges leave alone.
func (l *Ledger) Clone() *Ledger {
	clone := &Ledger{window: l.window, weights: l.weights, accounts: maps.Clone(l.accounts), byOwner: map[Owner][]*account{}}
	for c, a := range clone.accounts {
		clone.accounts[c] = &account{a.newest, slices.Clone(a.windows)}
	}
	return clone
}

func (l *Ledger) number(t Time) int64 { return int64(t) / int64(l.window) }

func (l *Ledger) account(c Credential) *account {
	a := l.accounts[c]
	if a == nil {
		a = &account{windows: make([]Usage, len(l.weights))}
		l.accounts[c] = a
	}
	return a
}

func (l *Ledger) add(a *account, number int64, u Usage) {
	if number > a.newest {
		shift := min(number-a.newest, int64(len(a.windows)))
		copy(a.windows[shift:], a.windows)
		clear(a.windows[:shift])
		a.newest = number
	}
	if age := a.newest - number; age < int64(len(a.windows)) {
		if a.windows[age].Cost == 0 && l.cost(a, a.newest) == 0 {
			l.arrivals++
		}
		a.windows[age] = a.windows[age].Plus(u)
	}
}

// cost returns an account's decayed cost in the window of that number.
func (l *Ledger) cost(a *account, number int64) float64 {
	if a == nil {
		return 0
	}
	// If the clock was set back, the newest usage counts as current.
	age := int(min(max(number-a.newest, 0), int64(len(l.weights))))
	var sum float64
	for i, weight := range l.weights[age:] {
		sum += weight * a.windows[i].Cost
	}
	return sum
}

func (l *Ledger) byWindow(a *account, now Time) []Usage {
	list := make([]Usage, len(l.weights))
	if a != nil {
		copy(list[min(max(l.number(now)-a.newest, 0), int64(len(list))):], a.windows)
	}
	return list
}
