package accounting

import (
	"slices"
	"strconv"
	"strings"

	"lanai/sched"
	"lanai/sched/torque/request"
)

// runFields is what the server says in a Started or Ended record. Torque writes, in order:
//
//	user, group          its own
//	account, jobname     the user's text
//	queue ... exec_host  its own: the facts of the run
//	Resource_List.*      the user's text
//	end, Exit_status     its own, in an Ended record
//
// So the first user and the last end are true, and the facts are told from
// look-alike text by standing together.
type runFields struct {
	user, group string
	facts       []facts // more than one if a user's text imitates them
	end         sched.Time
	exitStatus  int64
	repeats     bool // some key appears twice
}

// facts is the unbroken series of fields from queue to exec_host.
type facts struct {
	queue, owner, hosts      string
	created, eligible, start sched.Time
	from, to                 int // where the series is in the record's text
}

func readFields(text string) (f runFields) {
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64)
		return n
	}
	seen := make(map[string]bool, 32)
	var series facts
	inSeries, next := false, 0
	for word := range strings.SplitSeq(text, " ") {
		at := next
		next += len(word) + 1
		key, value, isPair := strings.Cut(word, "=")
		if !isPair {
			continue
		}
		repeated := seen[key]
		seen[key], f.repeats = true, f.repeats || repeated && key != "tasks" // -L may repeat
		switch key {
		case "queue":
			series, inSeries = facts{queue: value, from: at}, true
		case "ctime":
			series.created = sched.Time(number(value))
		case "etime":
			series.eligible = sched.Time(number(value))
		case "start":
			series.start = sched.Time(number(value))
		case "owner":
			series.owner, _, _ = strings.Cut(value, "@")
		case "exec_host":
			if inSeries {
				series.hosts, series.to = value, at+len(word)
				f.facts, inSeries = append(f.facts, series), false
			}
		case "end":
			f.end = sched.Time(number(value))
		case "Exit_status":
			f.exitStatus = number(value)
		case "user":
			if !repeated {
				f.user = value
			}
		case "group":
			if !repeated {
				f.group = value
			}
		default:
			inSeries = inSeries && !strings.HasPrefix(key, "Resource_List.")
		}
	}
	return f
}

// largest returns, of the facts that could be this user's by then, those that hold the most
// cores. Imitating them then saves a user nothing.
func (f runFields) largest(latest sched.Time, fit func(sched.Placement) sched.Placement) (largest facts) {
	if len(f.facts) == 1 {
		return f.facts[0]
	}
	isOwn := func(candidate facts) bool { return candidate.owner == f.user && candidate.start <= latest }
	hasOwn := slices.ContainsFunc(f.facts, isOwn)
	var most int64
	for _, candidate := range f.facts {
		if hasOwn && !isOwn(candidate) {
			continue
		}
		if cores := fit(request.Presumed(&sched.Request{}, candidate.hosts)).Total().Cores; cores >= most {
			largest, most = candidate, cores
		}
	}
	return largest
}
