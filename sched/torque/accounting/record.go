// Package accounting reads pbs_server's accounting log: as it is written, to
// learn of jobs at once, and afterwards, to learn what they used.
//
// Torque writes users' text into the log unescaped, newlines included. This package
// keeps such text from being misread where that can be seen, but a careful forgery
// looks like a true record. Callers must check what they are told.
package accounting

import (
	"errors"
	"iter"
	"strings"
	"time"

	"lanai/sched"
)

// Kind is a record's type, as the log writes it.
type Kind string

// The kinds of record that bear on scheduling. A log may hold others.
const (
	Queued  Kind = "Q"
	Started Kind = "S"
	Ended   Kind = "E"
	Deleted Kind = "D" // asked for; a running job goes on until its Ended
	Rerun   Kind = "R"
	Aborted Kind = "A"

	Checkpointed Kind = "C"
	Restarted    Kind = "T" // from a checkpoint, in place of Started
)

// Record is one entry of the log, which as a rule is one line.
type Record struct {
	Time   sched.Time
	Kind   Kind
	Job    string
	Fields string // key=value, separated by spaces
	// Irregular is set if the record spans lines or repeats a key. A user's text
	// has then added fields to it, or made all of it up.
	Irregular bool
}

// Requeues reports whether the record takes a job off its nodes, to be run again.
func (r Record) Requeues() bool {
	return r.Kind == Rerun || r.Kind == Checkpointed && strings.HasSuffix(r.Fields, "held")
}

var errNotRecord = errors.New("not an accounting record of the form MM/DD/YYYY HH:MM:SS;type;job;fields")

// ParseLine reads one line on its own, and takes its time to be in that zone; nil
// stands for this machine's. A Decoder needs neither assumption.
func ParseLine(line string, zone *time.Location) (Record, error) {
	fields := strings.SplitN(strings.Trim(strings.TrimPrefix(line, "\ufeff"), " \r\n"), ";", 4)
	if len(fields) < 4 || len(fields[1]) != 1 || fields[2] == "" {
		return Record{}, errNotRecord
	}
	at, err := time.ParseInLocation("01/02/2006 15:04:05", fields[0], orLocal(zone))
	if err != nil {
		return Record{}, errNotRecord
	}
	return Record{Time: sched.Time(at.Unix()), Kind: Kind(fields[1]), Job: fields[2], Fields: fields[3]}, nil
}

func orLocal(zone *time.Location) *time.Location {
	if zone == nil {
		return time.Local
	}
	return zone
}

// All yields the record's fields in order. Only an ASCII space separates two.
func (r Record) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for word := range strings.SplitSeq(r.Fields, " ") {
			if key, value, isPair := strings.Cut(word, "="); isPair && !yield(key, value) {
				return
			}
		}
	}
}
