package command

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/report"
	"lanai/sched/units"
)

var showbfSpec = &spec{
	name:    "showbf",
	summary: "Show the cores and GPUs that a job could start on now, and for how long",
	details: `A job that fits one of these lines starts at once, unless a limit stops it.
Memory is in MB unless it has a unit.`,
	examples: []string{"showbf", "showbf -S --gpus 2 -d 4:00:00"},
	define: func(flags *pflag.FlagSet) action {
		var o backfillOptions
		o.owner = ownerFlags(flags)
		flags.BoolVarP(&o.anyone, "all", "A", false, "count reserved nodes too, whoever they are for")
		flags.BoolVarP(&o.byNode, "nodes", "S", false, "one line for each node")
		flags.BoolVarP(&o.verbose, "verbose", "v", false, "also say why the other nodes have nothing")
		flags.StringSliceVarP(&o.features, "feature", "f", nil, "only nodes with `FEATURE` or that GPU model")
		flags.StringVarP(&o.partition, "partition", "p", "", "only nodes in `PARTITION`")
		flags.StringVarP(&o.duration, "duration", "d", "", "only what stays free for `DURATION`")
		flags.Uint32VarP(&o.nodes, "min-nodes", "n", 0, "only if at least `N` nodes are free")
		flags.Uint32VarP(&o.cores, "min-cores", "r", 0, "only if at least `N` cores are free")
		flags.Uint32Var(&o.gpus, "gpus", 0, "only nodes with at least `N` free GPUs")
		flags.StringVarP(&o.memory, "memory", "m", "", "only nodes built with `MEMORY`, such as '>=64gb'")
		flags.StringVarP(&o.coreMemory, "core-memory", "M", "", "count only cores with `MEMORY` free for each")
		return func(r *request, _ []string) (result, error) { return r.backfill(o) }
	},
}

type backfillOptions struct {
	owner                                   *sched.Owner
	anyone, byNode, verbose                 bool
	features                                []string
	partition, duration, memory, coreMemory string
	nodes, cores, gpus                      uint32
}

type backfillResult struct {
	heading
	User      string           `json:"user"`
	Group     string           `json:"group"`
	Partition string           `json:"partition"`
	Windows   []backfillWindow `json:"windows"`
	Nodes     []gap            `json:"nodes,omitzero"`
	Without   []nodeCause      `json:"unavailable,omitempty"`

	hasGPUs bool
}

// A backfillWindow is what stays free for at least some time.
type backfillWindow struct {
	For      sched.Duration `json:"for,omitempty"` // 0 for no limit
	Cores    int64          `json:"cores"`
	Nodes    int64          `json:"nodes"`
	GPUs     int64          `json:"gpus"`
	GPUNodes int64          `json:"gpu_nodes"`
}

type gap struct {
	Node string          `json:"node"`
	Free sched.Resources `json:"free"`
	For  sched.Duration  `json:"for,omitempty"` // 0 for no limit
}

// parseMemory reads a size as Maui does, in MB, unless it has a unit.
func parseMemory(text string) (sched.Bytes, error) {
	if _, err := strconv.ParseUint(text, 10, 64); err == nil {
		text += "mb"
	}
	return units.ParseSize(text)
}

// memoryTest reads a comparison such as >=4096. A bare size means at least.
func memoryTest(text string) (func(sched.Bytes) bool, error) {
	number := strings.TrimLeft(text, "<>=")
	operator := cmp.Or(text[:len(text)-len(number)], ">=")
	size, err := parseMemory(cmp.Or(number, "0"))
	return func(b sched.Bytes) bool {
		return strings.Contains(operator, []string{"<", "=", ">"}[cmp.Compare(megabytes(b), megabytes(size))+1])
	}, err
}

func (r *request) backfill(o backfillOptions) (result, error) {
	partition, err := r.partition(o.partition)
	if err != nil {
		return nil, err
	}
	part := sched.Part{Tasks: 1, Task: sched.Resources{Cores: 1}}
	like, err := r.imagine(*o.owner, sched.Request{Parts: []sched.Part{part}, Features: o.features, Partition: partition, Walltime: sched.Second})
	if err != nil {
		return nil, err
	}
	free := r.view.Plan.Gaps
	if o.anyone {
		free = r.view.GapsForAnyone
	}
	all := ask(r, free, like)
	gaps, err := r.wantedGaps(all, o)
	if err != nil {
		return nil, err
	}

	v := &backfillResult{User: cmp.Or(like.User, "[ALL]"), Group: cmp.Or(like.Group, "[ALL]"), Partition: cmp.Or(partition, report.AllPartitions)}
	if o.anyone {
		v.User, v.Group = "[ALL]", "[ALL]"
	}
	v.Windows = slices.DeleteFunc(backfillWindows(gaps), func(w backfillWindow) bool { return w.Nodes < int64(o.nodes) || w.Cores < int64(o.cores) })
	v.hasGPUs = slices.ContainsFunc(r.view.Snapshot.Nodes, func(n *sched.Node) bool { return n.Capacity.GPUs > 0 })
	if o.byNode {
		v.Nodes = gaps
	}
	if o.verbose {
		v.Without = r.withoutGaps(like, all, gaps)
	}
	return v, nil
}

// wantedGaps keeps the gaps that are as large and as long as was asked for.
func (r *request) wantedGaps(all []planner.Gap, o backfillOptions) ([]gap, error) {
	least, err := units.ParseDuration(cmp.Or(o.duration, "1"))
	if err != nil {
		return nil, err
	}
	builtWith, err := memoryTest(o.memory)
	if err != nil {
		return nil, err
	}
	coreMemory, err := parseMemory(cmp.Or(o.coreMemory, "0"))
	if err != nil {
		return nil, err
	}
	gaps := []gap{}
	for _, g := range all {
		if g.For < sched.Endless {
			g.For -= report.Until(r.view.Plan.Now, r.now)
		}
		if coreMemory > 0 {
			g.Free.Cores = min(g.Free.Cores, int64(g.Free.Memory/coreMemory))
		}
		if g.For >= max(least, 1) && g.Free.Cores > 0 && g.Free.GPUs >= int64(o.gpus) && builtWith(g.Node.Capacity.Memory) {
			gaps = append(gaps, gap{g.Node.Name, g.Free, g.For % sched.Endless})
		}
	}
	return gaps, nil
}

// backfillWindows adds the nodes up, the shortest time first.
func backfillWindows(gaps []gap) []backfillWindow {
	length := func(g gap) sched.Duration { return cmp.Or(g.For, sched.Endless) }
	gaps = slices.SortedStableFunc(slices.Values(gaps), func(a, b gap) int { return cmp.Compare(length(b), length(a)) })
	windows := []backfillWindow{}
	var sum backfillWindow
	counted := map[string]sched.Resources{}
	for i, g := range gaps {
		before, seen := counted[g.Node]
		if counted[g.Node] = g.Free; !seen {
			sum.Nodes++
		}
		if before.GPUs == 0 && g.Free.GPUs > 0 {
			sum.GPUNodes++
		}
		sum.For, sum.Cores, sum.GPUs = g.For, sum.Cores+g.Free.Cores-before.Cores, sum.GPUs+g.Free.GPUs-before.GPUs
		if i+1 == len(gaps) || gaps[i+1].For != g.For {
			windows = append(windows, sum)
		}
	}
	slices.Reverse(windows)
	return windows
}

// withoutGaps says why each node that has none of the wanted gaps is left out.
func (r *request) withoutGaps(like *sched.Job, all []planner.Gap, wanted []gap) []nodeCause {
	done := map[string]bool{}
	for _, g := range wanted {
		done[g.Node] = true
	}
	var causes []nodeCause
	add := func(cause string, nodes []string) {
		if nodes = slices.DeleteFunc(nodes, func(name string) bool { return again(done, name) }); len(nodes) > 0 {
			causes = append(causes, nodeCause{cause, nodes})
		}
	}
	add("less free than was asked for", mapped(all, func(g planner.Gap) string { return g.Node.Name }))
	for _, c := range ask(r, r.view.Explain, like).Nodes {
		add(c.Text, slices.Clone(c.Nodes))
	}
	return causes
}

func (v *backfillResult) text(p *printer) {
	if v.Nodes != nil {
		v.nodesText(p)
	} else {
		v.windowsText(p)
	}
	for _, c := range v.Without {
		p.line("%s: %s", units.HostRanges(c.Nodes), c.Cause)
	}
}

func (v *backfillResult) nodesText(p *printer) {
	columns := units.Columns{20, 5, 6, 7, 7, 16, 5}
	p.tintedRow(bold, columns, "HostName", "Procs", "Memory", "Disk", "Swap", "Time Available", "GPUs")
	p.row(columns, "----------", "-----", "------", "-------", "-------", "--------------", "----")
	p.blank()
	for _, g := range v.Nodes {
		f := g.Free
		p.row(columns, g.Node, whole(f.Cores), whole(megabytes(f.Memory)), whole(megabytes(f.Disk)), whole(megabytes(f.Swap)), cmp.Or(g.For, sched.Endless).String(), whole(f.GPUs))
	}
	p.blank()
}

func (v *backfillResult) windowsText(p *printer) {
	p.line("backfill window (user: '%s' group: '%s' partition: %s) %s", v.User, v.Group, v.Partition, p.date(v.Time))
	p.blank()
	// steps keeps, of the windows with the same count, only the longest.
	steps := func(of func(backfillWindow) int64) []backfillWindow {
		var list []backfillWindow
		for i, w := range v.Windows {
			if of(w) > 0 && (i+1 == len(v.Windows) || of(v.Windows[i+1]) != of(w)) {
				list = append(list, w)
			}
		}
		return list
	}
	for _, w := range steps(func(w backfillWindow) int64 { return w.Cores }) {
		if w.For == 0 {
			p.line("%3d %s available with no timelimit", w.Cores, units.Plural(w.Cores, "proc"))
		} else {
			p.line("%3d %s available for %13s", w.Cores, units.Plural(w.Cores, "proc"), w.For)
		}
	}
	if len(v.Windows) == 0 {
		p.line("no procs available")
	}
	p.blank()
	if !v.hasGPUs {
		return
	}
	// The word "available" would make parsers count these as procs.
	gpuSteps := steps(func(w backfillWindow) int64 { return w.GPUs })
	for _, w := range gpuSteps {
		length := "without a time limit"
		if w.For != 0 {
			length = fmt.Sprint("for ", w.For)
		}
		p.line("%3d %s free on %s %s", w.GPUs, units.Plural(w.GPUs, "GPU"), units.Count(w.GPUNodes, "node"), length)
	}
	if len(gpuSteps) == 0 {
		p.line("no GPUs free")
	}
	p.blank()
}
