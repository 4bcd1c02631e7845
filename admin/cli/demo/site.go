package demo

import (
	"errors"
	"fmt"
	"strconv"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched/gpu"
)

// The site is built of racks of DefaultNodes nodes, all alike.
const (
	DefaultNodes = 12
	QuickNodes   = 200 // the most for which a full warm-up is quick
	MaxNodes     = 10_000
)

// settings is the site's lanai.toml, without its paths. The demo has the scheduler
// read Torque after each leap of the clock. The poll is long so that one reading of
// a GPU is taken to hold for the whole leap.
const settings = `
[torque]
wake = "off"
poll = "30m"

[user."*"]
max_gpus = %d

[user.carol]
share = 2

[queue.debug]
priority = 5000
`

type hardware struct {
	prefix    string
	inRack    int
	cores     int
	memoryGiB int64
	property  string

	gpus    int
	product string
	gpuMiB  int
}

var rack = []hardware{
	{"gpu", 2, 32, 512, "gpu", 4, "NVIDIA A100-SXM4-80GB", 81920},
	{"gpu", 1, 64, 1024, "gpu", 8, "NVIDIA H100 80GB HBM3", 81559},
	{"gpu", 2, 32, 256, "gpu", 4, "NVIDIA L40S", 46068},
	{prefix: "node", inRack: 6, cores: 32, memoryGiB: 192, property: "compute"},
	{prefix: "mem", inRack: 1, cores: 64, memoryGiB: 2048, property: "bigmem"},
}

// troubleEvery is how far apart the sick GPUs and the drained nodes are in a large cluster.
const troubleEvery = 400

type gpuNode struct {
	hardware
	name string
	sick bool // its last GPU
}

func (c *Cluster) build(nodes int) error {
	var errs []error
	numbers, digits := map[string]int{}, max(len(strconv.Itoa(nodes/2)), 2)
	for _, h := range rack {
		for range h.inRack * nodes / DefaultNodes {
			errs = append(errs, c.addNode(h, numbers, digits))
		}
	}
	// Rounding leaves a few over, which go with the other plain nodes.
	for range nodes - numbers["gpu"] - numbers["node"] - numbers["mem"] {
		errs = append(errs, c.addNode(rack[3], numbers, digits))
	}
	queue := func(name, property, walltime string) error {
		return c.server.AddQueue(name, pbsproto.Set("resources_default.neednodes", property), pbsproto.Set("resources_max.walltime", walltime))
	}
	return errors.Join(append(errs,
		queue("batch", "compute", "48:00:00"), queue("gpu", "gpu", "48:00:00"), queue("bigmem", "bigmem", "48:00:00"),
		c.server.AddQueue("debug", pbsproto.Set("resources_max.walltime", "00:30:00")))...)
}

func (c *Cluster) addNode(h hardware, numbers map[string]int, digits int) error {
	numbers[h.prefix]++
	number := numbers[h.prefix]
	n := pbssim.Node{
		Name: fmt.Sprintf("%s%0*d", h.prefix, digits, number), Cores: h.cores, GPUs: h.gpus,
		Memory: h.memoryGiB << 30, Properties: []string{h.property},
	}
	if h.gpus > 0 {
		c.gpuNodes = append(c.gpuNodes, gpuNode{h, n.Name, number%troubleEvery == 2})
	} else if h.property == "compute" && number%troubleEvery == 6 {
		n.State, n.Note = "offline", "a memory module is being replaced"
	}
	return c.server.AddNode(n)
}

// reportGPUs does for each node what lanai gpu-report would.
func (c *Cluster) reportGPUs() error {
	for _, n := range c.gpuNodes {
		report := gpu.Report{Source: gpu.FromProbe, Time: c.Now(), Driver: "570.86.15"}
		for index, jobs := range c.server.GPUJobs(n.name) {
			report.Devices = append(report.Devices, c.device(n, index, jobs))
		}
		line := report.Varattr()
		if err := c.server.UpdateNode(n.name, func(n *pbssim.Node) { n.Varattr = line }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) device(n gpuNode, index int, jobs []string) gpu.Device {
	d := gpu.Device{Index: index, Product: n.product, MemoryMiB: n.gpuMiB, MemoryUsedMiB: 4, Mode: gpu.ModeDefault, Health: gpu.Healthy}
	switch {
	case n.sick && index == n.gpus-1:
		d.Health, d.Cause = gpu.Sick, "2 uncorrectable ECC errors"
	case len(jobs) == 0:
	case c.jobs[jobs[0]] != nil && c.jobs[jobs[0]].idlesGPUs:
		d.Processes, d.MemoryUsedMiB = 1, 520
	default:
		d.Processes, d.Use, d.MemoryUsedMiB = 1, 70+c.noise.IntN(31), n.gpuMiB/2+index*n.gpuMiB/20
	}
	return d
}
