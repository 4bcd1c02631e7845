package request

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lanai/sched"
)

// A server with cgroups reads a request for itself, into req_information, and never again.
// At a start it divides each host's ppn by the processes of one of its own tasks, and sets
// that many tasks' threads, memory and GPUs aside. This file makes lanai's plan cover that.

// serverPart is one part of a request, as the server has read it.
type serverPart struct {
	procs, gpus int64 // of each task; no procs stands for lprocs=all
	memory      sched.Bytes
	mics        int64
	placing
}

// serverPartsIn reads req_information.
func serverPartsIn(info []Setting) (parts []serverPart) {
	for _, s := range info {
		key, number, _ := strings.Cut(s.Name, ".")
		at, err := strconv.Atoi(number)
		if err != nil || at < 0 || at > len(parts) {
			continue
		}
		if at == len(parts) {
			parts = append(parts, serverPart{procs: 1})
		}
		part := &parts[at]
		count, _ := parseCount(s.Value, 0, sched.MaxTaskCount)
		switch field := part.field(key); {
		case field != nil:
			*field = count
		case key == "lprocs":
			part.procs = count
		case key == "gpus":
			part.gpus = count
		case key == "mics":
			part.mics = count
		case key == "memory":
			part.memory, _ = ParseSize(s.Value)
		case key == "thread_usage_policy":
			part.useCores = s.Value == "usecores"
		}
	}
	return parts
}

// foreseenParts returns what the server will make of a -l request at its first start. It
// shares mem= out equally among the tasks, whatever their sizes.
func (p *parser) foreseenParts() (parts []serverPart) {
	asked := p.nodes
	if p.MergedNodes != "" {
		asked = nil
		for _, part := range hostParts(p.nodes) {
			asked = append(asked, part.Part)
		}
	}
	if len(asked) == 0 {
		asked = []sched.Part{{Tasks: max(p.procs, 1), Task: sched.Resources{Cores: max(p.ncpus, 1)}}}
	}
	var tasks int64
	for _, part := range asked {
		tasks += part.Tasks
	}
	for _, part := range asked {
		parts = append(parts, serverPart{procs: part.Task.Cores, gpus: part.Task.GPUs, memory: p.memory.job / sched.Bytes(tasks)})
	}
	return parts
}

// coverServerParts raises the request's memory to what the server will take, and
// refuses a request that the server would place otherwise than it is planned.
func (p *parser) coverServerParts(theirs []serverPart, fixed bool) error {
	advice := "give each host one part of nodes=, or use -L"
	if fixed {
		advice = "Torque keeps to the request as it first read it, so undo the change or submit the job anew"
	}
	p.ServerBooksGPUs = slices.ContainsFunc(theirs, func(part serverPart) bool { return part.gpus > 0 })
	p.TakesRows = len(p.nodes) == 0 && p.procs <= 1
	p.Request.Apart = len(p.Request.Parts) > 1
	for i, ours := range hostParts(p.Request.Parts) {
		if len(theirs) == 0 {
			break // a -L request that is only asked about
		}
		if i == len(theirs) {
			return fmt.Errorf("it has more parts than Torque's cgroups would place: %s", advice)
		}
		their, tasks := &theirs[i], int64(1)
		if their.procs > 0 {
			tasks = ours.Task.Cores / their.procs
		}
		whole := their.whole(their.procs)
		if whole.Count *= tasks; their.procs > 0 && tasks*their.procs != ours.Task.Cores || tasks*their.gpus > ours.Task.GPUs ||
			whole != ours.Whole || their.mics > 0 || their.memory > sched.MaxJobSize/sched.Bytes(max(tasks, 1)) {
			return fmt.Errorf("with cgroups, Torque would place it in tasks of %s: %s", sched.Resources{Cores: their.procs, GPUs: their.gpus}, advice)
		}
		if short := their.memory*sched.Bytes(tasks) - ours.Task.Memory; short > 0 {
			p.Request.Parts[ours.first].Task.Memory += short
		}
	}
	return cmp.Or(checkSize(p.Request.Parts), p.avoidNestedNames())
}

// avoidNestedNames keeps a job of several parts from having two hosts of which one's name
// is within the other's, as n1 is within n10. The server would place the part of n10 on n1 too.
func (p *parser) avoidNestedNames() error {
	parts := hostParts(p.Request.Parts)
	if len(parts) == 1 {
		return nil
	}
	named := map[string]int{}
	for i, part := range parts {
		if part.Host != "" {
			named[part.Host] = i
		}
	}
	for _, pair := range p.site.Nested {
		short, shortNamed := named[pair.Short]
		long, longNamed := named[pair.Long]
		switch {
		case !shortNamed:
			p.Request.AvoidHosts = append(p.Request.AvoidHosts, pair.Short)
		case !longNamed:
			p.Request.AvoidHosts = append(p.Request.AvoidHosts, pair.Long)
		case long < short:
			return errors.New("with cgroups, Torque would take " + pair.Short + " for " + pair.Long + ": name " + pair.Short + " first")
		}
	}
	slices.Sort(p.Request.AvoidHosts)
	p.Request.AvoidHosts = slices.Compact(p.Request.AvoidHosts)
	return nil
}

// hostPart is a part that has hosts of its own.
type hostPart struct {
	sched.Part
	first int // its place among the request's parts
}

// hostParts makes one part of all that name the same host, since a start may name it only once.
func hostParts(parts []sched.Part) (merged []hostPart) {
	at := map[string]int{}
	for i, part := range parts {
		if part.Host == "" {
			merged = append(merged, hostPart{part, i})
			continue
		}
		if _, seen := at[part.Host]; !seen {
			at[part.Host] = len(merged)
			merged = append(merged, hostPart{sched.Part{Tasks: 1, Host: part.Host}, i})
		}
		into := &merged[at[part.Host]]
		into.Task = into.Task.Plus(part.Task, part.Tasks)
	}
	return merged
}

// mergedNodes returns nodes= with one part for each host that it names, or "" if it names
// none twice. A start cannot name a host twice, nor leave one of the server's parts out.
func (p *parser) mergedNodes() string {
	merged := hostParts(p.nodes)
	if len(merged) == len(p.nodes) || p.gpus > 0 || p.perNode > 0 || strings.Contains(p.nodesText, "#") {
		return "" // with the last three, the meaning depends on the number of parts
	}
	texts := strings.Split(p.nodesText, "+")
	properties := map[string][]string{}
	for _, part := range p.nodes {
		properties[part.Host] = append(properties[part.Host], part.Properties...)
	}
	var parts []string
	for _, part := range merged {
		if part.Host == "" {
			parts = append(parts, texts[part.first])
			continue
		}
		words := slices.Concat([]string{part.Host}, slices.Compact(properties[part.Host]), []string{fmt.Sprint("ppn=", part.Task.Cores)})
		if part.Task.GPUs > 0 {
			if words = append(words, fmt.Sprint("gpus=", part.Task.GPUs)); p.Mode != "" {
				words = append(words, p.Mode)
			}
			if p.Reset {
				words = append(words, "reseterr")
			}
		}
		parts = append(parts, strings.Join(words, ":"))
	}
	return strings.Join(parts, "+")
}
