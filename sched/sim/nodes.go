package sim

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/units"
)

const nodesExample = "16:ppn=32:gpus=8:mem=256gb"

// ParseNodes builds a cluster from descriptions in the manner of qsub, such as
// "16:ppn=32:gpus=8:mem=256gb:a100+n[1-4]:ppn=64", and from Torque nodes files.
func ParseNodes(specs []string) ([]*sched.Node, error) {
	c := cluster{names: map[string]bool{}}
	for _, spec := range specs {
		if err := c.addSpec(spec); err != nil {
			return nil, err
		}
	}
	return c.nodes, nil
}

type cluster struct {
	nodes []*sched.Node
	names map[string]bool
}

func (c *cluster) addSpec(spec string) error {
	if _, err := os.Stat(spec); err == nil || !strings.Contains(spec, "=") {
		if err != nil {
			return fmt.Errorf("%q is neither a nodes file nor a description such as %s", spec, nodesExample)
		}
		return c.addFile(spec)
	}
	for group := range strings.SplitSeq(spec, "+") {
		if err := c.addGroup(strings.Split(strings.TrimSpace(group), ":")); err != nil {
			return fmt.Errorf("nodes %q: %w", group, err)
		}
	}
	return nil
}

func (c *cluster) addGroup(words []string) error {
	model, err := describeNode(words[1:], false)
	if err != nil {
		return err
	}
	if model.Capacity.Cores == 0 || strings.Contains(words[0], "=") {
		return errors.New("begin with a count or with host names, and give ppn, as in " + nodesExample)
	}
	count, err := strconv.Atoi(words[0])
	if errors.Is(err, strconv.ErrSyntax) {
		return c.addHosts(words[0], model)
	}
	if count < 1 || count > MaxNodes {
		return fmt.Errorf("the count must be from 1 to %d", MaxNodes)
	}
	return c.addHosts(fmt.Sprintf("node[%03d-%03d]", len(c.nodes)+1, len(c.nodes)+count), model)
}

func (c *cluster) addFile(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	before := len(c.nodes)
	err = eachLine(name, f, func(line string, _ place) error {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			return nil
		}
		model, err := describeNode(words[1:], true)
		if err != nil {
			return err
		}
		model.Capacity.Cores = max(model.Capacity.Cores, 1)
		return c.addHosts(strings.TrimSuffix(words[0], ":ts"), model)
	})
	if err == nil && len(c.nodes) == before {
		return fmt.Errorf("%s names no node", name)
	}
	return err
}

// torqueOnly are the keys of a nodes file that do not bear on a replay.
var torqueOnly = []string{
	"mom_service_port", "mom_manager_port", "num_node_boards", "numa_board_str", "numa_gpu_node_str",
	"mics", "TTL", "acl", "requestid",
}

func describeNode(words []string, inFile bool) (sched.Node, error) {
	var n sched.Node
	for _, word := range words {
		key, value, isSetting := strings.Cut(word, "=")
		var err error
		switch {
		case !isSetting && conf.ValidName(word):
			n.Properties = append(n.Properties, word)
		case key == "ppn" || key == "np":
			n.Capacity.Cores, err = parseCount(value)
		case key == "gpus":
			n.Capacity.GPUs, err = parseCount(value)
		case key == "mem":
			n.Capacity.Memory, err = parseMemory(value)
		case key == "model" && conf.ValidName(value):
			n.GPUModels = append(n.GPUModels, value)
		case key == "partition" && conf.ValidName(value):
			n.Partition = value
		case !inFile || !slices.Contains(torqueOnly, key):
			err = errors.New("expected ppn= (or np=), gpus=, mem=, model=, partition= or a property")
		}
		if err != nil {
			return n, fmt.Errorf("%.40q: %w", word, err)
		}
	}
	return n, nil
}

func (c *cluster) addHosts(list string, model sched.Node) error {
	names, err := units.ExpandHosts(list)
	if err != nil {
		return err
	}
	if len(names) == 0 || len(c.nodes)+len(names) > MaxNodes {
		return fmt.Errorf("a cluster has from 1 to %d nodes", MaxNodes)
	}
	for _, name := range names {
		if c.names[name] {
			return fmt.Errorf("node %.40q is given twice", name)
		}
		c.names[name] = true
		n := model
		n.Name = name
		c.nodes = append(c.nodes, &n)
	}
	return nil
}

// ignoreUncounted takes memory, swap and disk out of the requests where the nodes
// do not say how much they have.
func (c *collector) ignoreUncounted() {
	has := Capacity(c.Nodes)
	var asked bool
	for _, j := range c.Jobs {
		for i := range j.Request.Parts {
			task := &j.Request.Parts[i].Task
			task.Swap, task.Disk = 0, 0
			if has.Memory == 0 {
				asked = asked || task.Memory > 0
				task.Memory = 0
			}
		}
	}
	if asked {
		c.note("Requests for memory are ignored, since no node has a size (mem= in --nodes).")
	}
}

// inventedLoad is how busy the jobs keep a cluster that is made up for them.
const inventedLoad = 0.7

// inventNodes makes up a cluster for a CSV, which names none.
func (t *table) inventNodes() error {
	node := sched.Resources{Cores: 64}
	var coreSeconds, gpuSeconds float64
	models := map[string]bool{}
	first, last := sched.Never, sched.Time(0)
	for i, j := range t.Jobs {
		w := t.asked[i]
		if w.total.GPUs > 0 {
			node.GPUs = max(node.GPUs, 8, pieces(w.total.GPUs, w.nodes))
		}
		node.Cores = max(node.Cores, pieces(w.cores(), w.nodes))
		coreSeconds += float64(w.cores()) * float64(j.Run)
		gpuSeconds += float64(w.total.GPUs) * float64(j.Run)
		first, last = min(first, j.Submitted), max(last, j.Run.After(j.Submitted))
		for _, model := range j.Request.Features {
			models[model] = true
		}
	}
	if len(models) > 1 {
		return fmt.Errorf("the jobs ask for several GPU models, so give the cluster, as in --nodes %s:model=%.40s",
			nodesExample, slices.Min(slices.Collect(maps.Keys(models))))
	}
	busy := max(coreSeconds/float64(node.Cores), ratio(gpuSeconds, float64(node.GPUs))) / float64(last-first)
	count := int64(min(math.Ceil(busy/inventedLoad), MaxNodes))
	for _, w := range t.asked {
		count = max(count, min(w.hosts(node), MaxNodes))
	}
	for i := range count {
		t.Nodes = append(t.Nodes, &sched.Node{Name: fmt.Sprintf("node%03d", i+1), Capacity: node, GPUModels: slices.Collect(maps.Keys(models))})
	}
	t.note("A CSV names no cluster, so one is made up that holds the largest job and is at most %.0f%% busy: --nodes %d:ppn=%d:gpus=%d. Give your own.",
		100*inventedLoad, count, node.Cores, node.GPUs)
	return nil
}
