package pbssim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
)

const requestInfo = "req_information"

// TaskAttrs returns what qsub sends for -L options such as "tasks=2:lprocs=4:usecores".
func TaskAttrs(clauses ...string) pbsproto.Attrs {
	attrs := pbsproto.Attrs{pbsproto.Set("L_Request", "-L "+strings.Join(clauses, " -L ")), pbsproto.Set("request_version", "2")}
	for i, clause := range clauses {
		set := func(key, value string) { attrs = with(attrs, infoAttr(key, i, value)) }
		for word := range strings.SplitSeq("tasks=1:lprocs=1:allowthreads:"+clause, ":") {
			switch key, value, _ := strings.Cut(word, "="); key {
			case "tasks":
				set("task_count", value)
			case "lprocs", "gpus", "maxtpn":
				set(key, value)
			case "memory":
				set(key, strconv.FormatInt(kilobytes(value), 10)+"kb")
			case "allowthreads", "usethreads", "usecores":
				set("thread_usage_policy", key)
			case "place":
				kind, count, _ := strings.Cut(value, "=")
				if set(kind, cmp.Or(count, "1")); kind == "core" || kind == "thread" {
					set("thread_usage_policy", "use"+kind+"s")
				} else if kind == "node" {
					set("placement_type", kind)
				}
			}
		}
	}
	return attrs
}

func infoAttr(key string, part int, value string) pbsproto.Attr {
	return pbsproto.Attr{Name: requestInfo, Resource: key + "." + strconv.Itoa(part), Value: value}
}

// kilobytes reads a size such as "4gb". One without a unit is in bytes.
func kilobytes(size string) int64 {
	digits := strings.TrimRight(strings.ToLower(size), "kmgtb")
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n << (10 * (1 + slices.Index([]string{"kb", "mb", "gb", "tb"}, strings.ToLower(size[len(digits):])))) >> 10
}

// freezeRequest turns a -l request into req_information, unless the job has that already.
func (j *job) freezeRequest() {
	if _, frozen := j.attrs.Lookup(requestInfo, "task_count.0"); frozen {
		return
	}
	resource := func(name string) string { return j.attrs.Resource(resourceList, name) }
	var parts []task
	var counts []int64
	var all int64
	for part := range strings.SplitSeq(cmp.Or(resource("nodes"), cmp.Or(resource("procs"), "1")+":ppn="+cmp.Or(resource("ncpus"), "1")), "+") {
		t, count := task{procs: 1}, int64(1)
		for i, word := range strings.Split(part, ":") {
			key, value, _ := strings.Cut(word, "=")
			switch n, _ := strconv.Atoi(cmp.Or(value, key)); {
			case i == 0 && n > 0:
				count = int64(n)
			case key == "ppn":
				t.procs = n
			case key == "gpus":
				t.gpus = n
			}
		}
		parts, counts, all = append(parts, t), append(counts, count), all+count
	}
	for i, t := range parts {
		j.attrs = append(j.attrs, infoAttr("task_count", i, strconv.FormatInt(counts[i], 10)), infoAttr("lprocs", i, strconv.Itoa(t.procs)))
		if t.gpus > 0 {
			j.attrs = append(j.attrs, infoAttr("gpus", i, strconv.Itoa(t.gpus)))
		}
		perProc := kilobytes(resource("pmem"))
		if resource("nodes") != "" {
			perProc *= int64(t.procs)
		}
		if memory := max(kilobytes(resource("mem"))/all, perProc); memory > 0 {
			j.attrs = append(j.attrs, infoAttr("memory", i, strconv.FormatInt(memory, 10)+"kb"))
		}
	}
}

// task is what the server sets aside for one task of a part.
type task struct {
	procs, gpus int
	memory      int64 // in kilobytes
	threads     int   // at least procs; with wholeCores, a number of cores
	wholeCores  bool
	spreads     bool // it takes one thread of each core while it can, as a -l request does
	inARow      bool // it looks for threads that stand together
	sockets     int  // that it has to itself
	wholeNode   bool
}

// taskOf returns the task of one part of a job's req_information.
func (j *job) taskOf(part int) (t task, found bool) {
	value := func(key string) string { return j.attrs.Resource(requestInfo, key+"."+strconv.Itoa(part)) }
	count := func(key string) int {
		n, _ := strconv.Atoi(value(key))
		return n
	}
	t = task{
		procs: max(count("lprocs"), 1), gpus: count("gpus"), memory: kilobytes(value("memory")),
		wholeCores: value("thread_usage_policy") == "usecores", sockets: max(count("socket"), count("numanode")), wholeNode: count("node") > 0,
		spreads: j.attrs.Resource(resourceList, "nodes") != "" || j.attrs.Resource(resourceList, "procs") != "",
	}
	t.threads = max(t.procs, count("core"), count("thread"))
	return t, value("task_count") != ""
}
