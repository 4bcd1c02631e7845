package pbssim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"lanai/pbsproto"
)

// Node is a compute node with its MOM.
type Node struct {
	Name string
	// Host makes the node a NUMA board of that host. Boards are added in order, as HOST-0, HOST-1 and so on.
	Host       string
	Cores      int // the default is 1
	Threads    int // with cgroups; a multiple of 4, and by default Cores
	GPUs       int
	Properties []string
	Memory     int64   // in bytes; the default is 4 GiB a core
	Load       float64 // added to the number of busy cores, for loadave
	Gres       string  // such as "cuda:1+scratch:2"
	Varattr    string  // the output of the MOM's $varattr scripts
	// GPUStatus is the MOM's own report, as GPUStatus makes it. Without one the GPUs are virtual.
	GPUStatus string
	// Message is the health check's output. On 6.1 one that starts with ERROR marks the node down.
	Message string
	// State is "offline", "down" or the like, several joined by commas, or "" for a node in service.
	State string
	Note  string

	// MOMDead fails starts here, although the node looks well until the first
	// is tried. Its jobs cannot end until the MOM is back.
	MOMDead bool
	// MOMDelay is how long, in real time, the MOM takes to answer a start, as it
	// does while a prologue runs. It deals with one start at a time.
	MOMDelay time.Duration
	// PrologueTime is how long, on the server's clock, the prologue goes on after
	// the MOM has answered. The job is shown as running meanwhile.
	PrologueTime time.Duration
	// PrologueFails sends each job that starts here back to the queue.
	PrologueFails bool
	// PrologueAborts ends each job that starts here with exit status -2, as a prologue that exits 1 does.
	PrologueAborts bool

	// ACL and TTL are the attributes of those names, which 6.1 stores and leaves to the scheduler.
	ACL, TTL string
	// TimeShared makes it a node written NAME:ts, which 2.5 starts jobs on only by its bare name.
	TimeShared bool
}

type node struct {
	Node
	cores     []*job // by index; nil is free
	gpus      []gpu
	sockets   []*socket // with cgroups
	knownDead bool
	mom       sync.Mutex // held while the MOM deals with a start
	whenBack  []func()   // what is waiting for a dead MOM
}

// AddNode adds a node.
func (s *Server) AddNode(n Node) error {
	defer s.lock()()
	return s.addNode(n)
}

func (s *Server) addNode(config Node) error {
	if s.byName[config.Name] != nil || config.Name == "" {
		return refuse(pbsproto.CodeNodeExists, "Node name already exists or is empty MSG=%s", config.Name)
	}
	n := &node{Node: config}
	n.Properties = slices.Clone(n.Properties)
	s.settleNode(n)
	s.nodes, s.byName[n.Name] = append(s.nodes, n), n
	return nil
}

// UpdateNode changes a node. The change must not use the Server, and cannot rename the node.
func (s *Server) UpdateNode(name string, change func(*Node)) error {
	defer s.lock()()
	n, err := s.node(name)
	if err != nil {
		return err
	}
	change(&n.Node)
	n.Name = name
	s.settleNode(n)
	return nil
}

func (s *Server) node(name string) (*node, error) {
	if n := s.byName[name]; n != nil {
		return n, nil
	}
	return nil, refuse(pbsproto.CodeUnknownNode, "Unknown node  MSG=cannot locate specified node")
}

// settleNode makes the server's view follow the node's settings.
func (s *Server) settleNode(n *node) {
	n.Cores = max(n.Cores, 1)
	modes := reportedModes(n.GPUStatus)
	if n.reported() && !s.is2() {
		n.GPUs = min(n.GPUs, len(modes))
	}
	n.cores, n.gpus = resize(n.cores, n.Cores), resize(n.gpus, max(n.GPUs, 0))
	for i := range n.gpus {
		n.gpus[i].mode = modes[i]
	}
	if s.options.Cgroups {
		n.layOut()
	}
	if !n.MOMDead {
		waiting := n.whenBack
		n.knownDead, n.whenBack = false, nil
		for _, resume := range waiting {
			resume()
		}
	}
}

func resize[T any](items []T, n int) []T {
	return append(items[:min(n, len(items))], make([]T, max(0, n-len(items)))...)
}

func (n *node) freeCores() []int {
	var free []int
	for i, j := range n.cores {
		if j == nil {
			free = append(free, i)
		}
	}
	return free
}

// forget marks the cores and GPUs of the matching jobs as free.
func (n *node) forget(gone func(*job) bool) {
	for i, j := range n.cores {
		if j != nil && gone(j) {
			n.cores[i] = nil
		}
	}
	for i := range n.gpus {
		n.gpus[i].counted = slices.DeleteFunc(n.gpus[i].counted, gone)
	}
}

func (s *Server) unhealthy(n *node) bool {
	return strings.HasPrefix(n.Message, "ERROR") && (s.is6() || s.attrs.Get("down_on_error") == "True")
}

func (s *Server) nodeState(n *node) string {
	state := edit(n.State, pbsproto.Attr{Op: pbsproto.OpRemove, Value: "free"})
	if n.knownDead || s.unhealthy(n) || n.MOMDead && s.is2() {
		state = edit(state, pbsproto.Attr{Op: pbsproto.OpAdd, Value: "down"})
	}
	if !slices.Contains(n.cores, nil) || s.heldExclusively(n) {
		state = edit(state, pbsproto.Attr{Op: pbsproto.OpAdd, Value: "job-exclusive"})
	}
	return cmp.Or(state, "free")
}

// heldExclusively reports whether a job keeps the node's free cores from all others.
func (s *Server) heldExclusively(n *node) bool {
	always := s.attrs.Get("job_exclusive_on_use") == "True"
	return !s.is2() && slices.ContainsFunc(n.cores, func(j *job) bool {
		return j != nil && (always || j.attrs.Get("node_exclusive") == "True")
	})
}

func (s *Server) nodeAttrs(n *node) pbsproto.Attrs {
	note := n.Note
	if s.is6() && s.unhealthy(n) {
		note = cmp.Or(note, n.Message)
	}
	kind := "cluster"
	if n.TimeShared {
		kind = "time-shared"
	}
	attrs := pbsproto.Attrs{
		pbsproto.Set("state", s.nodeState(n)), number("np", n.Cores),
		pbsproto.Set("properties", strings.Join(n.Properties, ",")), pbsproto.Set("ntype", kind),
		pbsproto.Set("jobs", s.nodeJobs(n)), pbsproto.Set("status", s.momStatus(n)),
		pbsproto.Set("note", note), pbsproto.Set("gpu_status", n.GPUStatus),
	}
	if n.GPUs > 0 || s.is2() {
		attrs = append(attrs, number("gpus", n.GPUs))
	}
	if !s.is2() {
		attrs = append(attrs, number("mom_service_port", 15002), number("mom_manager_port", 15003))
	}
	if s.from5() {
		attrs = append(attrs, pbsproto.Set("power_state", "Running"), pbsproto.Set("acl", n.ACL), pbsproto.Set("TTL", n.TTL))
	}
	if s.options.Cgroups {
		attrs = append(attrs, n.cgroupAttrs()...)
	}
	return slices.DeleteFunc(attrs, func(a pbsproto.Attr) bool { return a.Value == "" })
}

func (s *Server) nodeJobs(n *node) string {
	var items []string
	var jobs []*job
	held := map[*job][]int{}
	for i, j := range n.cores {
		switch {
		case j == nil:
		case !s.from5():
			items = append(items, strconv.Itoa(i)+"/"+j.id)
		default:
			if held[j] == nil {
				jobs = append(jobs, j)
			}
			held[j] = append(held[j], i)
		}
	}
	for _, j := range jobs {
		items = append(items, ranges(held[j])+"/"+j.id)
	}
	if s.is2() {
		return strings.Join(items, ", ")
	}
	return strings.Join(items, ",")
}

// ranges writes ascending numbers as "0-1,4".
func ranges(numbers []int) string {
	var parts []string
	for len(numbers) > 0 {
		last := 0
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		part := strconv.Itoa(numbers[0])
		if last > 0 {
			part += "-" + strconv.Itoa(numbers[last])
		}
		parts, numbers = append(parts, part), numbers[last+1:]
	}
	return strings.Join(parts, ",")
}

// reportEvery is how often a MOM's rectime moves.
const reportEvery = 45

func (n *node) kilobytes() int64 { return cmp.Or(n.Memory, int64(n.Cores)<<32) >> 10 }

func (s *Server) momStatus(n *node) string {
	kb := n.kilobytes()
	busy := n.Cores - len(n.freeCores())
	varattr := n.Varattr
	if s.is6() {
		varattr = cmp.Or(varattr, " ")
	}
	status := fmt.Sprintf("opsys=linux,uname=Linux %s 3.10.0 #1 SMP x86_64,totmem=%dkb,availmem=%dkb,physmem=%dkb,"+
		"ncpus=%d,loadave=%.2f,gres=%s,state=free,varattr=%s,rectime=%d",
		n.Name, kb, kb, kb, n.Cores, n.Load+float64(busy), n.Gres, varattr, s.now.Unix()/reportEvery*reportEvery)
	if n.Message != "" {
		status += ",message=" + n.Message
	}
	return status
}

// boardsOf returns a host's NUMA boards, if it has any.
func (s *Server) boardsOf(host string) []*node {
	if first := s.byName[host+"-0"]; first == nil || first.Host != host {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return n.Host != host })
}
