package e2e

import (
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

// script notes its beginning and end in the journal, records what it was given,
// and runs until it is told to stop.
const script = `echo begin $PBS_JOBID >>/mnt/journal
cat $PBS_NODEFILE $PBS_GPUFILE >/tmp/$PBS_JOBID.new </dev/null
mv /tmp/$PBS_JOBID.new /tmp/$PBS_JOBID.given
until [ -e /tmp/$PBS_JOBID.stop ]; do sleep 0.2; done
echo end $PBS_JOBID >>/mnt/journal`

// job is what qstat says of one.
type job struct {
	ID       string `xml:"Job_Id"`
	State    string `xml:"job_state"`
	Hosts    string `xml:"exec_host"`
	GPUs     string `xml:"exec_gpus"`
	GPUFlags string `xml:"gpu_flags"`
	Comment  string `xml:"comment"`
	Started  int64  `xml:"start_time"`
}

// slots expands exec_host or exec_gpus, such as "n1/0-2,5+n2/0", to a name and an index for each slot.
func slots(list string, visit func(name string, index int)) {
	for part := range strings.SplitSeq(list, "+") {
		name, ranges, found := strings.Cut(part, "/")
		if !found {
			continue
		}
		for span := range strings.SplitSeq(ranges, ",") {
			ends := strings.Split(span, "-")
			first, _ := strconv.Atoi(ends[0])
			last, _ := strconv.Atoi(ends[len(ends)-1])
			for index := first; index <= last; index++ {
				visit(name, index)
			}
		}
	}
}

// cores returns the lines that the job's node file should have.
func (j job) cores() (hosts []string) {
	slots(j.Hosts, func(host string, _ int) { hosts = append(hosts, host) })
	return hosts
}

// gpus returns the lines that the job's GPU file should have, sorted.
func (j job) gpus() (gpus []string) {
	slots(j.GPUs, func(name string, index int) { gpus = append(gpus, name+strconv.Itoa(index)) })
	slices.Sort(gpus)
	return gpus
}

func (j job) host() string { return j.cores()[0] }

// holdings returns "host:cores:gpus" for each host, sorted.
func (j job) holdings() string {
	cores, gpus := map[string]int{}, map[string]int{}
	slots(j.Hosts, func(host string, _ int) { cores[host]++ })
	slots(j.GPUs, func(name string, _ int) {
		host := strings.TrimSuffix(name, "-gpu")
		gpus[host]++
		cores[host] += 0 // a host with GPUs and no cores must show too
	})
	var parts []string
	for _, host := range slices.Sorted(maps.Keys(cores)) {
		parts = append(parts, fmt.Sprintf("%s:%d:%d", host, cores[host], gpus[host]))
	}
	return strings.Join(parts, " ")
}

func (j job) explained() bool { return j.State == "Q" && strings.HasPrefix(j.Comment, "lanai: ") }

// number returns the id by which lanai's commands show a job.
func number(id string) string {
	n, _, _ := strings.Cut(id, ".")
	return n
}

func (s *site) submit(user, options string) string {
	s.t.Helper()
	return s.Qsub(user, script, strings.Fields(s.here(options))...)
}

func (s *site) submitMany(count int, user, options string) (ids []string) {
	s.t.Helper()
	for range count {
		ids = append(ids, s.submit(user, options))
	}
	return ids
}

// qstat returns the given jobs, or all.
func (s *site) qstat(ids ...string) (jobs []job) {
	s.t.Helper()
	var reply struct {
		Jobs []job `xml:"Data>Job"`
	}
	out := strings.ReplaceAll(s.Run(append([]string{"qstat", "-x", "-t"}, ids...)...), `<?xml version="1.0"?>`, "")
	must(s.t, xml.Unmarshal([]byte("<all>"+out+"</all>"), &reply))
	return reply.Jobs
}

// until waits for a job to meet a condition, and returns it.
func (s *site) until(id, what string, done func(job) bool) (j job) {
	s.t.Helper()
	met := false
	defer func() {
		if !met {
			s.t.Logf("last seen: %+v", j)
		}
	}()
	s.Eventually("job "+id+" "+what, func() bool {
		j = s.qstat(id)[0]
		met = done(j)
		return met
	})
	return j
}

// given returns the lines of the node file and GPU file that the job's script found, once it has run.
func (s *site) given(id string) []string { return strings.Fields(s.read("/tmp/" + id + ".given")) }

// underWay reports whether the job's script has begun, and has recorded what it was given.
func (s *site) underWay(j job) bool {
	_, err := os.Stat(s.Path("/tmp/" + j.ID + ".given"))
	return j.State == "R" && err == nil
}

// runs waits until the job's script is running.
func (s *site) runs(id string) job {
	s.t.Helper()
	return s.until(id, "runs", s.underWay)
}

// waits checks that lanai has looked at the job and left it waiting, and returns its reason.
func (s *site) waits(id string) string {
	s.t.Helper()
	j := s.until(id, "has a reason", func(j job) bool { return j.explained() || j.State == "R" })
	if j.State != "Q" {
		s.t.Fatalf("job %s should wait, and runs on %s", id, j.holdings())
	}
	s.t.Logf("%s: %s", id, j.Comment)
	return j.Comment
}

// finish lets the jobs' scripts end, and waits until Torque knows.
func (s *site) finish(ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		s.WriteFile("/tmp/"+id+".stop", "")
	}
	for _, id := range ids {
		s.until(id, "has ended", func(j job) bool { return j.State == "C" })
	}
}

// clear ends every job.
func (s *site) clear() {
	s.t.Helper()
	s.Eventually("no job is left", func() bool {
		left := slices.DeleteFunc(s.qstat(), func(j job) bool { return j.State == "C" })
		for _, j := range left {
			s.WriteFile("/tmp/"+j.ID+".stop", "")
			if j.State != "R" && j.State != "E" {
				_ = s.Command("root", "qdel", j.ID).Run() // it may have just ended
			}
		}
		return len(left) == 0
	})
}

// drain lets the jobs run, as many at a time as lanai will start, and returns them once all have ended.
func (s *site) drain(ids []string) (jobs []job) {
	s.t.Helper()
	for left := slices.Clone(ids); len(left) > 0; {
		var running []job
		s.Eventually("a job runs, and each of the others has a reason", func() bool {
			running = slices.DeleteFunc(s.qstat(left...), job.explained)
			return len(running) > 0 && !slices.ContainsFunc(running, func(j job) bool { return !s.underWay(j) })
		})
		for _, j := range running {
			s.finish(j.ID)
			left = slices.DeleteFunc(left, func(id string) bool { return id == j.ID })
		}
		jobs = append(jobs, running...)
	}
	return jobs
}

// mostAtOnce returns how many of the jobs were ever running together, by their scripts' own account.
func (s *site) mostAtOnce(jobs []job) (most int) {
	running := 0
	for line := range strings.Lines(s.read("/mnt/journal")) {
		event, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case !slices.ContainsFunc(jobs, func(j job) bool { return j.ID == id }):
		case event == "begin":
			running++
			most = max(most, running)
		default:
			running--
		}
	}
	return most
}

// beginnings returns how often the job's script has been started.
func (s *site) beginnings(id string) int {
	return strings.Count(s.read("/mnt/journal"), "begin "+id+"\n")
}

// checkFiles compares the files that a job's script found with what the server says that it holds.
func (s *site) checkFiles(j job) {
	s.t.Helper()
	got, want := s.given(j.ID), append(j.cores(), j.gpus()...)
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.t.Errorf("job %s found %v in its node file and GPU file, want %v", j.ID, got, want)
	}
}
