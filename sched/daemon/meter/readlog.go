package meter

import (
	"lanai/sched"
	"lanai/sched/rm"
)

// LogSource is the part of an [rm.Manager] that reads the accounting log.
type LogSource interface {
	ReadLog(from rm.LogPosition, since sched.Time, visit func(rm.LogRecord)) (rm.LogPosition, error)
}

// logReading is the state of one reading of the log.
type logReading struct {
	failed bool // the last reading did not reach the end
	// live is set if the log was being followed already. Otherwise lanai is catching up.
	live        bool
	earliest    sched.Time             // no true record of this reading is older
	unconfirmed map[string]nodeSeconds // by node: charged on the log's word alone
	since       sched.Time             // when the time begins that unconfirmed covers
}

// ReadLog takes in the records that are new, and calls each with every record's job.
// Show must have been called, since a run cannot be priced until the nodes are known.
func (m *Meter) ReadLog(source LogSource, each func(job string)) {
	progress, began, failed := m.in.Progress, m.in.Now(), m.reading.failed
	if progress.LogRead == 0 && progress.LogFile != "" {
		m.checkFormat1Usage()
	}
	m.reading = logReading{
		live: m.lastRead != 0 && !failed, since: sched.Never,
		earliest: min(max(progress.LogRead, progress.Since), began) - skew,
	}
	reached, err := source.ReadLog(progress.LogPosition, progress.Since, func(record rm.LogRecord) {
		m.logged(record)
		each(record.Job)
	})
	progress.LogPosition, progress.LogRead = reached, max(progress.LogRead, progress.Since)
	if err == nil {
		progress.LogRead = began
	}
	m.Report()

	switch m.reading.failed = err != nil; {
	case err != nil && !failed:
		m.in.Log.Warn("cannot read the accounting log; starts come later, and jobs that come and go unseen are not charged", "error", err)
	case err == nil && failed:
		m.in.Log.Info("reading the accounting log")
	}
}

// checkFormat1Usage takes over from a lanai that believed all of the log. What that
// one stored can be checked against the nodes only now that they are known.
func (m *Meter) checkFormat1Usage() {
	m.in.Progress.LogRead = m.in.Progress.Seen
	var largest int64
	for _, n := range m.cluster.Nodes {
		largest = max(largest, n.Capacity.Cores)
	}
	if largest == 0 {
		return
	}
	// A larger node may have been retired since, so only a wide margin makes a run impossible.
	const margin = 4
	dropped, err := m.in.Store.DropOversized(margin*largest, m.in.Now())
	if err != nil {
		m.in.Log.Error("cannot check the stored usage against the nodes", "error", err)
	} else if dropped > 0 {
		m.in.Log.Warn("usage was removed for runs that are larger than any node", "runs", dropped)
		m.needsRegroup = true
	}
}
