package torque

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/torque/request"
)

var attributeLine = regexp.MustCompile(`^\s*([A-Za-z_]+)(?:\.(\S+))? = ?(.*)$`)

// printed reads what pbsnodes or qstat -f printed at real sites.
func printed(t *testing.T, pattern string) (objects []pbsproto.Object) {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(os.Getenv("LANAI_SHARED"), "field/torque-output", pattern))
	if len(names) == 0 {
		t.Skip("set LANAI_SHARED to the folder of public data")
	}
	for _, name := range names {
		file, err := os.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		var from io.Reader = file
		if strings.HasSuffix(name, ".gz") {
			if from, err = gzip.NewReader(file); err != nil {
				t.Fatal(err)
			}
		}
		text, _ := io.ReadAll(from)
		for line := range strings.Lines(strings.ReplaceAll(string(text), "\n\t", "")) {
			line = strings.TrimRight(line, " \n")
			if m := attributeLine.FindStringSubmatch(line); m != nil {
				if at, err := time.Parse(time.ANSIC, m[3]); err == nil {
					m[3] = fmt.Sprint(at.Unix())
				}
				last := &objects[len(objects)-1]
				last.Attrs = append(last.Attrs, pbsproto.Attr{Name: m[1], Resource: m[2], Value: m[3]})
			} else if words := strings.Fields(line); len(words) == 1 && strings.HasPrefix(pattern, "pbsnodes") || strings.HasPrefix(line, "Job Id:") || strings.HasPrefix(line, "Queue:") {
				objects = append(objects, pbsproto.Object{Name: words[len(words)-1]})
			}
		}
	}
	return objects
}

func find(pattern, text string) string {
	if m := regexp.MustCompile(pattern).FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}

func TestNodesOfRealSites(t *testing.T) {
	nodes, models := printed(t, "pbsnodes-*"), map[string]int{}
	for _, o := range nodes {
		status := o.Get("status")
		h := nodeEntry{status: readNodeStatus(o)}
		n := h.translate(nodeContext{now: time.Unix(int64(h.status.reported), 0), job: func(string) *Job { return nil }})
		check := func(what string, got, want any) {
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s: %s is %v, want %v", o.Name, what, got, want)
			}
		}
		check("cores", n.Capacity.Cores, o.Get("np"))
		check("GPUs", len(n.GPUs), number(o.Get("gpus")))
		check("memory", int64(n.Capacity.Memory/sched.KB), number(find(`physmem=(\d+)kb`, status)))
		check("swap", int64(n.Capacity.Swap/sched.KB), number(find(`totmem=(\d+)kb`, status)))
		check("properties", strings.Join(n.Properties, ","), o.Get("properties"))
		check("detected GPUs", len(n.Report.Devices), strings.Count(o.Get("gpu_status"), "gpu_id="))
		load, _ := strconv.ParseFloat(find(`loadave=([\d.]+)`, status), 64)
		check("load", n.Load, load)
		up := find(`(down|offline|busy)`, o.Get("state")) == "" && !strings.Contains(status, "message=ERROR")
		check("up", n.State == sched.NodeUp, up)
		if strings.Contains(status, "message=ERROR: prolog") {
			check("message", n.Message, find(`message=(.*),loadave`, status))
		}
		// With no jobs known, every core in use counts as leaked.
		if o.Get("state") == "job-exclusive" {
			check("cores in use", n.Unusable.Cores, o.Get("np"))
		} else if threads := o.Get("dedicated_threads"); threads != "" && n.Unusable.Cores > number(threads) {
			check("cores in use", n.Unusable.Cores, threads)
		}
		if product := find(`gpu_product_name=([^;]+)`, o.Get("gpu_status")); product != "" {
			check("model", n.GPUModels[:1], []string{strings.ToLower(find(`([A-Z]\d+)`, product))})
			models[n.GPUModels[0]+" "+n.GPUMemory.String()]++
		}
	}
	for _, model := range []string{"p100 16gb", "v100 32gb", "a100 40gb", "p40 24gb", "m2090 6gb"} {
		if models[model] == 0 {
			t.Errorf("no node has %s, among %v", model, models)
		}
	}
	t.Logf("%d nodes, with %v", len(nodes), models)
}

func TestJobsOfARealSite(t *testing.T) {
	r := NewReader(nil, Options{})
	r.putNodes(printed(t, "pbsnodes-6.1.3-p100*"))
	objects := slices.DeleteFunc(printed(t, "qstat-f-*"), func(o pbsproto.Object) bool { return pbsproto.IsArray(o.Name) })
	for _, o := range objects {
		status := readJobStatus(o)
		r.put(&status, r.site, time.Now())
	}
	c := r.assemble(driverStateCopy{}, true)
	if len(c.Jobs)+len(c.Completed) != len(objects) || len(objects) < 500 {
		t.Fatalf("%d and %d jobs of %d", len(c.Jobs), len(c.Completed), len(objects))
	}
	for _, o := range objects {
		j := c.Job(o.Name)
		check := func(what string, got, want any) {
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s (%s): %s is %v, want %v", o.Name, j.Asked, what, got, want)
			}
		}
		total := j.Request.Total()
		// One user wrote a whole request into the name of the partition.
		check("unsupported", readRequest(readJobStatus(o).spec, "", r.site).fault.Cause != "", strings.Contains(o.Resource("Resource_List", "partition"), ":"))
		check("owner", j.User+"@", find(`^(.*@)`, o.Get("Job_Owner")))
		check("has walltime", j.Request.Walltime > 0, true)
		if nodect := o.Resource("Resource_List", "nodect"); nodect != "" {
			check("hosts", j.Request.Hostcount(), nodect)
		}
		if o.Get("exec_host") == "" {
			check("placement", j.Placement, sched.Placement{})
			continue
		}
		// The server's own account of what it placed.
		info := func(name string) string { return o.Resource("req_information", name) }
		held := j.Placement.Total()
		check("cores asked", total.Cores, number(info("task_count.0"))*number(info("lprocs.0")))
		check("cores held", held.Cores, total.Cores)
		check("GPUs asked", total.GPUs, number(info("task_count.0"))*number(info("gpus.0")))
		check("GPUs held", held.GPUs, total.GPUs)
		check("memory held", held.Memory, total.Memory)
		if memory, _ := request.ParseSize(info("total_memory.0")); o.Resource("Resource_List", "mem") == "" {
			check("memory", total.Memory, memory)
		}
		if remaining := o.Resource("Walltime", "Remaining"); remaining != "" {
			// All were printed at about one moment.
			first := c.Jobs[slices.IndexFunc(c.Jobs, func(j *Job) bool { return j.State == sched.Running })]
			printedAt := int64(first.End()) - number(objects[slices.IndexFunc(objects, func(o pbsproto.Object) bool { return o.Name == first.ID })].Resource("Walltime", "Remaining"))
			check("end is when the server says", time.Duration(int64(j.End())-number(remaining)-printedAt).Abs() < 120, true)
		}
	}
}

func TestQueuesOfARealSite(t *testing.T) {
	for _, o := range printed(t, "qstat-Qf-*") {
		if q := readQueue(o, pbsproto.Object{}, &request.Site{}); q.Stopped || !slices.Equal(q.Properties, []string{q.Name}) || q.Hosts != nil {
			t.Errorf("read %+v", q)
		}
	}
}
