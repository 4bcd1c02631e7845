package torque

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/torque/request"
)

// maxNodeGPUs bounds the gpus= of a nodes file, where some sites count each card several times.
const maxNodeGPUs = 4096

// nodeStatus is what the server says of a node, before its jobs are taken into account.
type nodeStatus struct {
	name, torqueState, note string
	state                   sched.NodeState
	message                 string
	capacity                sched.Resources
	freeDisk                sched.Bytes
	properties              []string
	platform                request.Platform
	load                    float64
	reported                sched.Time
	acl                     *sched.ACL
	until                   sched.Time
	board                   board
	cgroups                 cgroupStatus
	timeShared              bool
	unsupported             string           // why no job can be started here
	coresByJob              map[string]int64 // the cores that the server keeps for each job
	probe, own              gpu.Report       // lanai's report of its GPUs, and Torque's
	lastOwn                 gpu.Report       // Torque's, from before the node fell silent
}

func readNodeStatus(o pbsproto.Object) *nodeStatus {
	n := &nodeStatus{name: o.Name, torqueState: o.Get("state"), note: o.Get("note")}
	n.capacity.Cores = min(max(0, number(o.Get("np"))), sched.MaxTaskCount)
	n.capacity.GPUs = min(max(0, number(o.Get("gpus"))), maxNodeGPUs)
	n.properties = splitList(o.Get("properties"))
	n.coresByJob = readCoresByJob(o.Get("jobs"))
	n.cgroups = readCgroupStatus(o, n.capacity.Cores)
	n.readAdmission(o)
	health := n.readMOMReport(o.Get("status"))
	n.state, n.message = condition(n.torqueState, o.Get("power_state"), health, n.note)
	// A report that cannot be read is no report, and the GPUs' health is unknown.
	n.probe, _ = gpu.ParseVarattr(o.Get("status"))
	n.own, _ = gpu.ParseTorqueStatus(o.Get("gpu_status"), time.Unix(int64(n.reported), 0))
	return n
}

// readAdmission reads the settings that limit which jobs the node takes.
func (n *nodeStatus) readAdmission(o pbsproto.Object) {
	var aclOK, ttlOK bool
	n.acl, aclOK = readACL(o.Get("acl"))
	n.until, ttlOK = readTTL(o.Get("TTL"))
	n.timeShared = o.Get("ntype") == "time-shared"
	switch {
	case !aclOK:
		n.unsupported = "its acl cannot be read; write it as user==NAME:NAME"
	case !ttlOK:
		n.unsupported = "its TTL cannot be read; write it as 2030-01-31T18:00:00Z"
	case pbsproto.On(pbsproto.Host{Name: n.name, Cores: 1}).Check() != nil:
		n.unsupported = "Torque would not take its name for a node's in a start; rename it in server_priv/nodes"
	}
}

// full reports whether the server gives out no more of the node, whatever cores are free.
func (n *nodeStatus) full() bool { return slices.Contains(splitList(n.torqueState), "job-exclusive") }

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ' ' || c == '\n' })
}

// readCoresByJob reads a node's jobs: "0/7.head, 1/7.head" or "0-1,4/7.head,2/8.head".
func readCoresByJob(text string) map[string]int64 {
	if text == "" {
		return nil
	}
	cores := map[string]int64{}
	var count int64
	for _, item := range splitList(text) {
		list, id, named := strings.Cut(item, "/")
		if count += request.CountSlots(list); named {
			cores[id] += count
			count = 0
		}
	}
	return cores
}

var reportKeys = []string{
	"arch", "availmem", "cpuclock", "gres", "idletime", "jobdata", "jobs", "loadave", "macaddr", "message",
	"ncpus", "netload", "nsessions", "nusers", "opsys", "physmem", "rectime", "sessions", "size", "state",
	"totmem", "uname", "varattr", "version",
}

// readMOMReport reads the status attribute, and returns the health check's message.
func (n *nodeStatus) readMOMReport(text string) string {
	var message []string
	inMessage := false
	for item := range strings.SplitSeq(text, ",") {
		key, value, isPair := strings.Cut(item, "=")
		if !isPair || !slices.Contains(reportKeys, key) {
			// Values may hold commas.
			if inMessage {
				message = append(message, item)
			}
			continue
		}
		inMessage = key == "message"
		switch key {
		case "message":
			message = append(message, value)
		case "physmem":
			n.capacity.Memory, _ = request.ParseSize(value)
		case "totmem":
			n.capacity.Swap, _ = request.ParseSize(value)
		case "size":
			free, total, _ := strings.Cut(value, ":")
			n.freeDisk, _ = request.ParseSize(free)
			n.capacity.Disk, _ = request.ParseSize(cmp.Or(total, free))
		case "loadave":
			if load, _ := strconv.ParseFloat(value, 64); load > 0 && !math.IsInf(load, 0) {
				n.load = load
			}
		case "rectime":
			n.reported = epoch(value)
		case "arch":
			n.platform.Arch = value
		case "opsys":
			n.platform.OS = value
		case "gres":
			n.capacity.Named = namedResources(value)
		}
	}
	return strings.TrimSpace(strings.Join(message, ","))
}

// namedResources reads "cuda:1+matlab:2". What is not a count is not a resource.
func namedResources(text string) []sched.Named {
	var list []sched.Named
	for item := range strings.SplitSeq(text, "+") {
		name, value, _ := strings.Cut(item, ":")
		count := min(number(strings.TrimSpace(value)), sched.MaxTaskCount)
		if count > 0 && !slices.ContainsFunc(list, func(n sched.Named) bool { return n.Name == name }) {
			list = append(list, sched.Named{Name: name, Count: count})
		}
	}
	return list
}

// condition says whether a node takes jobs, and if not, why.
func condition(states, power, health, note string) (sched.NodeState, string) {
	has := func(state string) bool { return slices.Contains(strings.Split(states, ","), state) }
	if !strings.HasPrefix(health, "ERROR") {
		health = ""
	}
	switch {
	case has("offline"):
		return sched.NodeOffline, cmp.Or(note, health)
	case power != "" && power != "Running":
		return sched.NodeDown, "its power state is " + power
	case has("down"), has("state-unknown"), has("MOM-list-not-sent"), states == "":
		return sched.NodeDown, cmp.Or(health, note)
	case health != "":
		return sched.NodeUnhealthy, health
	case has("reserve"):
		return sched.NodeOffline, "it is reserved in Torque"
	case has("busy"):
		return sched.NodeBusy, "its MOM finds the load too high"
	}
	return sched.NodeUp, ""
}

// inherit keeps what a silent node was last known to have, so that a job that
// needs the node waits for it and is not called impossible.
func (n *nodeStatus) inherit(old *nodeStatus) {
	if old == nil || n.reported != 0 || n.capacity.Memory != 0 {
		return
	}
	capacity := old.capacity
	capacity.Cores, capacity.GPUs = n.capacity.Cores, n.capacity.GPUs
	n.capacity, n.freeDisk, n.platform, n.probe = capacity, old.freeDisk, old.platform, old.probe
	n.lastOwn = old.lastOwn
	if old.own.Source != gpu.NoSource {
		n.lastOwn = old.own
	}
}

// virtual reports whether Torque knows the node's GPUs only as a number in the nodes file.
func (n *nodeStatus) virtual() bool { return n.own.Source == gpu.NoSource }

func (n *nodeStatus) gpuReport(now time.Time) gpu.Report {
	own := n.own
	if n.virtual() {
		own = n.lastOwn
	}
	numbering := gpu.ByBus
	if n.cgroups.enabled {
		numbering = gpu.ByMinor
	}
	return gpu.Merge(n.probe, own, numbering, now, gpu.DefaultMaxAge)
}

func (n *nodeStatus) freeCores() int64 {
	free := n.capacity.Cores
	for _, cores := range n.coresByJob {
		free -= cores
	}
	return free
}
