package accounting

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/torque/request"
)

// Run is one stretch for which a job held its nodes.
type Run struct {
	// Job has its Request, Started and Placement. The log does not say which GPUs
	// it held, so it is taken to have had as many as it asked for. Started may
	// be a second off the start_time that the server shows.
	Job        *sched.Job
	Spec       request.Spec // the request in its owner's words
	Hosts      string       // exec_host, which also numbers the cores
	End        sched.Time
	ExitStatus int64
	Requeued   bool // it was cut short to be run again, and has no exit status
}

// repeatWindow is how long an ended run is remembered, to know a repeated record.
const repeatWindow = sched.Day

// LongestRun is how long a job is ever believed to have run.
const LongestRun = 400 * sched.Day

// Runs turns records, given in the log's order, into finished runs. The zero value is ready.
type Runs struct {
	open  map[string]Record // the Started record of each running job
	ended map[runKey]sched.Time
	swept sched.Time
}

type runKey struct {
	job   string
	start sched.Time
}

// Add returns the run that this record ends, if any. Each run is returned once,
// though Torque may log its end twice. A run that was requeued is known only if
// its Started record was added too.
func (r *Runs) Add(record Record) (Run, bool) {
	if r.open == nil {
		r.open, r.ended = map[string]Record{}, map[runKey]sched.Time{}
	}
	started, wasOpen := r.open[record.Job]
	var run Run
	switch {
	case record.Kind == Started:
		r.open[record.Job] = record
	case record.Kind == Ended:
		run = record.Run(nil)
		if wasOpen && started.Run(nil).Job.Started <= run.Job.Started {
			delete(r.open, record.Job)
		}
	case record.Requeues() && wasOpen:
		delete(r.open, record.Job)
		run = started.Run(nil)
		run.End, run.Requeued = record.Time, true
	case record.Kind == Aborted:
		delete(r.open, record.Job)
	}
	if run.Job == nil || run.Job.Started <= 0 || len(run.Job.Placement) == 0 {
		return Run{}, false
	}
	run.End = max(run.End, run.Job.Started)
	key := runKey{record.Job, run.Job.Started}
	if _, repeated := r.ended[key]; repeated {
		return Run{}, false
	}
	r.sweep(record.Time)
	r.ended[key] = record.Time
	return run, true
}

// sweep keeps memory flat. A purged job has no record of its end.
func (r *Runs) sweep(now sched.Time) {
	if now < repeatWindow.After(r.swept) {
		return
	}
	r.swept = now
	maps.DeleteFunc(r.ended, func(_ runKey, at sched.Time) bool { return repeatWindow.After(at) < now })
	maps.DeleteFunc(r.open, func(_ string, started Record) bool { return LongestRun.After(started.Time) < now })
}

// Run reads a Started or Ended record. Its job has no placement if it never ran.
// If fit is not nil, it cuts a placement down to what the nodes could have held.
func (r Record) Run(fit func(sched.Placement) sched.Placement) Run { return r.RunAt(nil, fit) }

// RunAt is Run, with the request read as a site reads it.
func (r Record) RunAt(site *request.Site, fit func(sched.Placement) sched.Placement) Run {
	if fit == nil {
		fit = func(p sched.Placement) sched.Placement { return p }
	}
	f := readFields(r.Fields)
	// The line's own stamp is true in any zone to within a day, and no user can change it.
	latest := sched.Day.After(r.Time)
	facts := f.largest(latest, fit)
	job := &sched.Job{
		ID: strings.Clone(r.Job), State: sched.Running, Rerunnable: true, Array: request.ArrayOf(r.Job),
		User: strings.Clone(f.user), Group: strings.Clone(f.group), Queue: strings.Clone(facts.queue),
		Submitted: facts.created, Eligible: facts.eligible, Started: facts.start,
	}
	run := Run{Job: job, Hosts: strings.Clone(facts.hosts), End: cmp.Or(f.end, r.Time), ExitStatus: f.exitStatus}
	if run.End > latest || run.End < 0 {
		run.End = r.Time
	}
	if job.Started > latest || r.Kind == Started && len(f.facts) > 1 {
		job.Started = r.Time
	}

	before, name, _ := strings.Cut(r.Fields[:facts.from], " jobname=")
	_, account, _ := strings.Cut(before, " account=")
	job.Name, job.Account = strings.Clone(strings.TrimSuffix(name, " ")), strings.Clone(strings.TrimSuffix(account, " "))
	run.Spec = specOf(r.Fields[facts.to:])
	parsed, _ := request.Parse(run.Spec, site) // the job ran, so whatever can be read of it counts
	job.Request, job.QOS = parsed.Request, parsed.QOS
	job.Submitted = min(cmp.Or(job.Submitted, job.Started), latest)
	job.Eligible = min(max(job.Eligible, job.Submitted), latest)
	job.Placement = fit(request.Presumed(&job.Request, run.Hosts))
	return run
}

// specOf reads the request from the fields that follow the hosts. It copies what
// it keeps, or the job would keep the whole line alive.
func specOf(fields string) (spec request.Spec) {
	for key, value := range (Record{Fields: fields}).All() {
		if name, isResource := strings.CutPrefix(key, "Resource_List."); isResource {
			spec.Resources = append(spec.Resources, request.Setting{Name: strings.Clone(name), Value: strings.Clone(value)})
		} else if key == "x" {
			spec.Extension = strings.Clone(value)
		}
	}
	spec.Tasks = strings.Clone(tasksOf(fields))
	return spec
}

// tasksOf returns a -L request, which is the one value that Torque writes with spaces.
func tasksOf(fields string) string {
	const key = "Resource_Request_2.0="
	at := strings.LastIndex(fields, key)
	if at < 0 {
		return ""
	}
	var words []string
	for word := range strings.SplitSeq(fields[at+len(key):], " ") {
		if word == "" {
			continue
		}
		if !strings.HasPrefix(word, "-L") && !strings.HasPrefix(word, "tasks=") {
			break
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// ReadRuns returns the finished runs of a whole log, and how many lines were not records.
func ReadRuns(log io.Reader, zone *time.Location) (finished []Run, skipped int, err error) {
	var runs Runs
	decoder := Decoder{Zone: zone}
	take := func(e Entry) error {
		if run, ended := runs.Add(e.Record); ended {
			finished = append(finished, run)
		} else if !e.IsRecord && !e.blank {
			skipped++
		}
		return nil
	}
	lines := bufio.NewReader(log)
	for err == nil {
		var line string
		line, _, err = readLine(lines)
		_ = decoder.Add(line, take) // take never fails
	}
	if errors.Is(err, io.EOF) {
		err = decoder.Flush(take)
	}
	return finished, skipped, err
}
