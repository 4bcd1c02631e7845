package request

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"lanai/sched"
)

// shape turns nodes=, procs=, ncpus=, gpus= and -L into the request's parts.
// It leaves at least one, whatever it returns.
func (p *parser) shape() error {
	parts, err := p.corePlan()
	if len(parts) == 0 {
		parts = []sched.Part{oneCore}
	}
	p.Request.Parts = parts
	if err != nil {
		return err
	}
	if err := p.spreadGPUs(); err != nil {
		return err
	}
	if p.perNode > 0 {
		err = p.applyTasksPerNode()
	}
	for i := range p.Request.Parts {
		p.Request.Parts[i].Packed = p.Request.Parts[i].Packed && !p.singleTask
	}
	return err
}

// applyTasksPerNode puts one-core tasks on nodes in groups of tpn. Those left over get one more node.
func (p *parser) applyTasksPerNode() error {
	var parts []sched.Part
	for _, part := range p.Request.Parts {
		if part.Task.Cores > 1 {
			if part.Task.Cores != p.perNode {
				p.current.text = fmt.Sprint("tpn=", p.perNode)
				p.passOver("the job says in another way how many cores it wants on a node")
			}
			part.Packed = false
			parts = append(parts, part)
			continue
		}
		left := part.Tasks % p.perNode
		for _, tasks := range []int64{part.Tasks - left, left} {
			if part.Tasks = tasks; tasks == 0 {
				continue
			}
			group, err := grouped(part, min(tasks, p.perNode))
			if err != nil {
				return err
			}
			parts = append(parts, group)
		}
	}
	p.Request.Parts = parts
	return nil
}

// packNodes lets the tasks of nodes= share hosts, where the site reads it as Maui does
// without EXACTNODE. A part with ppn keeps its own hosts, unless the cluster has too few.
func (p *parser) packNodes() {
	if !p.policy.PackNodes || p.exactNodes {
		return
	}
	for i := range p.nodes {
		part := &p.nodes[i]
		_, bare := slices.BinarySearch(p.bareParts, i)
		part.Packed = part.Tasks > 1 && (bare || p.site.Hosts != nil && part.Tasks > int64(len(p.site.Hosts)))
	}
}

func (p *parser) corePlan() ([]sched.Part, error) {
	p.packNodes()
	parts, other := p.nodes, p.otherSize.parts
	filledIn := slices.Contains([]string{"", "1", "1:ppn=1", "nodes=1:ppn=1", p.defaults.Nodes}, p.nodesText)
	if len(other) > 0 && (!filledIn || p.procs > 0 || len(p.tasks) > 0 || p.ncpus > 1 && !p.defaultCPUs) {
		p.current, other = p.otherSize.from, nil
		p.passOver("the job gives its size in another way too")
	}
	if sizedOtherwise := p.procs > 0 || len(p.tasks) > 0 || len(other) > 0; sizedOtherwise && filledIn {
		for _, part := range parts {
			p.Request.Features = append(p.Request.Features, part.Properties...)
		}
		parts = other
	}
	if len(p.tasks) > 0 {
		if len(parts) > 0 || p.procs > 0 {
			return p.tasks, errors.New("-L cannot be combined with nodes= or procs=")
		}
		return p.tasks, nil
	}
	if p.procs > 0 {
		parts = append(parts, sched.Part{Tasks: p.procs, Task: oneCore.Task, Packed: true})
	}
	if len(parts) == 0 {
		parts = []sched.Part{oneCore}
	}
	if len(parts) == 1 && parts[0].Tasks == 1 {
		parts[0].Task.Cores = max(parts[0].Task.Cores, p.ncpus)
	}
	var cores int64
	for _, part := range parts {
		cores = min(cores+part.Tasks*part.Task.Cores, sched.MaxTasks)
	}
	if p.ncpus > cores && !p.defaultCPUs {
		return parts, fmt.Errorf("ncpus=%d means one node, which contradicts nodes= or procs=", p.ncpus)
	}
	return parts, nil
}

// spreadGPUs applies what was asked of GPUs outside nodes=. A count goes to each
// node of nodes=, and to each process of procs=.
func (p *parser) spreadGPUs() error {
	parts := p.Request.Parts
	hasGPUs := func(part sched.Part) bool { return part.Task.GPUs > 0 }
	ownCounts := slices.ContainsFunc(parts, hasGPUs)
	for i := range parts {
		part := &parts[i]
		if !ownCounts {
			part.Task.GPUs = cmp.Or(p.gpus, p.genericGPUs)
		}
		if !hasGPUs(*part) {
			continue
		}
		if p.gpus > 0 && !p.defaultGPUs && part.Task.GPUs != p.gpus {
			return fmt.Errorf("gpus=%d contradicts the :gpus=%d of a part: give one of them", p.gpus, part.Task.GPUs)
		}
		for _, name := range p.gpuProperties {
			if err := add(&part.Properties, name); err != nil {
				return err
			}
		}
	}
	if !slices.ContainsFunc(parts, hasGPUs) && (p.gpuModel || len(p.gpuProperties) > 0) {
		return errors.New("the job asks for a kind of GPU but for no GPU: add :gpus=1 to nodes=")
	}
	return nil
}

// grouped makes one task of every perNode, each with a host of its own.
func grouped(part sched.Part, perNode int64) (sched.Part, error) {
	if part.Tasks%perNode != 0 {
		return part, fmt.Errorf("%d tasks cannot be divided into nodes of %d", part.Tasks, perNode)
	}
	if err := checkSize([]sched.Part{part}); err != nil {
		return part, err
	}
	part.Tasks, part.Task, part.Packed = part.Tasks/perNode, sched.Resources{}.Plus(part.Task, perNode), false
	part.Whole.Count *= perNode
	return part, nil
}

// size gives each task its share of the memory and disk asked for.
func (p *parser) size() error {
	parts := p.Request.Parts
	if err := checkSize(parts); err != nil {
		return err
	}
	cores := p.Request.Total().Cores
	for i := range parts {
		task := &parts[i].Task
		task.Memory = max(task.Memory, p.memory.forCores(task.Cores, cores))
		task.Swap = max(task.Swap, p.swap.forCores(task.Cores, cores))
		task.Disk = max(task.Disk, p.disk.forCores(task.Cores, cores))
	}
	p.setFirstTaskApart()
	return checkSize(p.Request.Parts)
}

func (a amount) forCores(cores, of int64) sched.Bytes {
	if a.core > sched.MaxJobSize/sched.Bytes(cores) {
		return sched.MaxJobSize + 1
	}
	return max(a.core*sched.Bytes(cores), share(a.job, cores, of))
}

// share returns size × part ÷ whole, where part is no more than whole.
func share(size sched.Bytes, part, whole int64) sched.Bytes {
	high, low := bits.Mul64(uint64(size), uint64(part))
	quotient, _ := bits.Div64(high, low, uint64(whole))
	return sched.Bytes(quotient)
}

// checkSize refuses what would overflow the core's sums.
func checkSize(parts []sched.Part) error {
	if len(parts) > sched.MaxParts {
		return fmt.Errorf("the job has more than the limit of %d parts", sched.MaxParts)
	}
	var total sched.Resources
	for _, part := range parts {
		task := part.Task
		if max(task.Cores, task.GPUs) > sched.MaxTaskCount {
			return fmt.Errorf("the job asks for more than the limit of %d cores or GPUs on one node", sched.MaxTaskCount)
		}
		fits := max(task.Memory, task.Swap, task.Disk) <= sched.MaxJobSize/sched.Bytes(part.Tasks)
		if total = total.Plus(task, part.Tasks); !fits || max(total.Memory, total.Swap, total.Disk) > sched.MaxJobSize {
			return fmt.Errorf("the job asks for more than the limit of %s of memory or disk", sched.MaxJobSize)
		}
		if max(total.Cores, total.GPUs) > sched.MaxTasks {
			return fmt.Errorf("the job asks for more than the limit of %d cores or GPUs", sched.MaxTasks)
		}
	}
	return nil
}
