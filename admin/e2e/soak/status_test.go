package soak

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
)

// node is a node as the server shows it. Memory is in megabytes throughout.
type node struct {
	name                string
	cores, gpus, memory int64
	up                  bool
}

// job is a job as the server shows it.
type job struct {
	id, user string
	state    string // the letter that qstat shows
	request
	badPrologue bool
	parked      bool // it names a reservation that does not exist

	starts         int64
	started, ended seconds
	scriptRan      bool // in its latest start, it got past the prologues
	hosts          []string
	cores, gpus    []string // each as "host/index"
}

// request is what a job asks for. The users only ask for hosts that are all alike.
type request struct {
	nodes, ppn, gpusPerNode, pmem int64
	walltime                      seconds
	exclusive                     bool
	queue, account, qos           string
}

func (j *job) holdsNodes() bool { return j.state == "R" || j.state == "S" || j.state == "E" }

// array returns the id of the job's array, or "".
func (j *job) array() string {
	if number, _, isElement := strings.Cut(j.id, "["); isElement {
		return number
	}
	return ""
}

var jobID = regexp.MustCompile(`[0-9]+(\[[0-9]+\])?\.head`)

func readNodes(ctx context.Context, c *pbsproto.Client) (nodes []node, jobsOn map[string][]string, err error) {
	objects, err := c.Nodes(ctx)
	jobsOn = map[string][]string{}
	for _, o := range objects {
		jobsOn[o.Name] = jobID.FindAllString(o.Get("jobs"), -1)
		state := o.Get("state")
		nodes = append(nodes, node{
			name: o.Name, cores: number(o.Get("np")), gpus: number(o.Get("gpus")),
			memory: numberAfter("physmem=", o.Get("status")) >> 10, up: state == "free" || state == "job-exclusive",
		})
	}
	return nodes, jobsOn, err
}

// readJobs reads until two answers agree. A real server goes on working while it
// answers, so one answer may show both a job that has ended and its successor.
func readJobs(ctx context.Context, c *pbsproto.Client) ([]*job, error) {
	var last []*job
	for try := range 100 {
		objects, err := c.Jobs(ctx, pbsproto.JobQuery{Attrs: jobAttrs})
		if err != nil {
			return nil, err
		}
		var jobs []*job
		for _, o := range objects {
			if !pbsproto.IsArray(o.Name) {
				jobs = append(jobs, parseJob(o))
			}
		}
		if try > 0 && slices.EqualFunc(last, jobs, func(a, b *job) bool { return a.id == b.id && a.state == b.state && a.starts == b.starts }) {
			return jobs, nil
		}
		last = jobs
	}
	return nil, errors.New("the jobs never stop changing")
}

var jobAttrs = strings.Fields(`Job_Owner Account_Name queue job_state Resource_List start_count start_time comp_time
	exit_status substate exec_host exec_gpus`)

func parseJob(o pbsproto.Object) *job {
	resource := func(name string) string { return o.Resource("Resource_List", name) }
	nodes := resource("nodes")
	j := &job{
		id: o.Name, state: o.Get("job_state"),
		request: request{
			nodes: numberAfter("", nodes), ppn: numberAfter("ppn=", nodes), gpusPerNode: numberAfter("gpus=", nodes),
			pmem: numberAfter("", resource("pmem")), exclusive: resource("naccesspolicy") == "singlejob",
			queue: o.Get("queue"), account: o.Get("Account_Name"), qos: resource("qos"),
		},
		badPrologue: resource("prologue") != "", parked: resource("advres") == noSuchReservation,
		starts: number(o.Get("start_count")), started: number(o.Get("start_time")), ended: number(o.Get("comp_time")),
		cores: parseSlots(o.Get("exec_host")), gpus: parseSlots(strings.ReplaceAll(o.Get("exec_gpus"), "-gpu", "")),
	}
	j.user, _, _ = strings.Cut(o.Get("Job_Owner"), "@")
	for part := range strings.SplitSeq(resource("walltime"), ":") {
		j.walltime = 60*j.walltime + number(part)
	}
	const running, pastWalltime = "42", -11
	exit, exited := o.Lookup("exit_status", "")
	j.scriptRan = !j.badPrologue && (o.Get("substate") == running || j.state == "C" && exited && (number(exit) >= 0 || number(exit) == pastWalltime))
	for _, core := range j.cores {
		if host, _, _ := strings.Cut(core, "/"); !slices.Contains(j.hosts, host) {
			j.hosts = append(j.hosts, host)
		}
	}
	return j
}

// parseSlots turns "n1/0-1,4+n2/0" into n1/0, n1/1, n1/4 and n2/0.
func parseSlots(text string) (slots []string) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '+' }) {
		host, ranges, _ := strings.Cut(part, "/")
		for span := range strings.SplitSeq(ranges, ",") {
			first, last, _ := strings.Cut(span, "-")
			for i := number(first); i <= max(number(first), number(last)); i++ {
				slots = append(slots, fmt.Sprint(host, "/", i))
			}
		}
	}
	return slots
}

// number returns zero for an attribute that is not set.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

var digits = regexp.MustCompile(`^[0-9]+`)

func numberAfter(key, text string) int64 {
	_, rest, _ := strings.Cut(text, key)
	return number(digits.FindString(rest))
}
