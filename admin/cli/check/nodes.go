package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/torque"
	"lanai/sched/units"
)

func (r *Report) checkNodes(s *site) {
	var down []string
	var cores, gpus int64
	hosts := map[string]bool{}
	for _, n := range s.snapshot.Nodes {
		hosts[cmp.Or(n.Host, n.Name)] = true
		cores, gpus = cores+n.Capacity.Cores, gpus+n.Capacity.GPUs
		if n.State == sched.NodeDown {
			down = append(down, n.Name)
		}
	}
	if len(hosts) == 0 {
		r.add(Fault, "nodes", "Torque has no nodes. List them in server_priv/nodes, and restart pbs_server")
		return
	}
	count := strconv.Itoa(len(s.Nodes))
	if len(hosts) < len(s.Nodes) {
		count += fmt.Sprintf(" on %d %s, as each NUMA board counts", len(hosts), units.Plural(len(hosts), "host"))
	}
	r.add(OK, "nodes", fmt.Sprintf("%s, with %s", count, sched.Resources{Cores: cores, GPUs: gpus}))
	if len(down) > 0 {
		r.add(Warning, "nodes", units.FormatHosts(down)+": down. See that pbs_mom runs there")
	}
	r.checkUnsupportedNodes(s.Nodes)
	for _, unknown := range s.config.UnknownHosts(s.snapshot.Nodes) {
		r.add(Warning, "config", unknown)
	}
}

// checkUnsupportedNodes names the nodes whose settings in Torque keep all jobs off them.
func (r *Report) checkUnsupportedNodes(nodes []*torque.Node) {
	hosts := map[string][]string{}
	for _, n := range nodes {
		if n.Unsupported != "" {
			hosts[n.Unsupported] = append(hosts[n.Unsupported], n.Name)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(hosts)) {
		r.add(Warning, "nodes", units.FormatHosts(hosts[why])+": gets no jobs, as "+why)
	}
}

// gpuTrouble is a finding that many nodes may share.
type gpuTrouble struct {
	level Level
	text  string
	raise int // if not 0, the gpus to set
}

// checkGPUs compares what each node detects with the nodes file.
func (r *Report) checkGPUs(nodes []*torque.Node) {
	hosts := map[gpuTrouble][]string{}
	first, boards := map[gpuTrouble]int{}, map[string]int{}
	for _, n := range nodes {
		boards[n.Host]++
	}
	for i, n := range nodes {
		if t := gpuTroubleOf(n); t.level != "" {
			if t.raise > 0 && n.Host != "" {
				t.text = boardAdvice(n, t.raise, boards[n.Host])
			}
			if hosts[t] = append(hosts[t], n.Name); len(hosts[t]) == 1 {
				first[t] = i
			}
		}
	}
	for _, t := range slices.SortedFunc(maps.Keys(hosts), func(a, b gpuTrouble) int { return first[a] - first[b] }) {
		var mend []string
		if t.raise > 0 {
			for _, name := range hosts[t] {
				mend = append(mend, qmgr("set node %s gpus = %s", name, strconv.Itoa(t.raise))...)
			}
		}
		r.add(t.level, "gpus", units.FormatHosts(hosts[t])+": "+t.text, mend...)
	}
}

func gpuTroubleOf(n *torque.Node) gpuTrouble {
	report, listed, found := n.Report, int(n.Capacity.GPUs), len(n.Report.Devices)
	counts := fmt.Sprintf("the nodes file has gpus=%d, but the node finds %d", listed, found)
	sick := slices.IndexFunc(report.Devices, func(d gpu.Device) bool { return d.Health == gpu.Sick })
	switch {
	case n.State == sched.NodeDown, listed == 0 && found == 0 && report.Fault == "":
		return gpuTrouble{}
	case report.Source == gpu.NoSource:
		return gpuTrouble{level: OK, text: "GPUs as the nodes file counts them. For models and health, add to mom_priv/config: $varattr 30 /usr/local/bin/lanai gpu-report"}
	case report.Stale:
		return gpuTrouble{level: Warning, text: "the GPU report is too old to trust. Set the node's clock, and try lanai gpu-report there"}
	case report.Fault != "":
		return gpuTrouble{level: Warning, text: "the GPU driver does not work: " + report.Fault + ". Try nvidia-smi there"}
	case found > listed:
		return gpuTrouble{level: Warning, text: counts, raise: found}
	case found < listed:
		return gpuTrouble{level: Warning, text: counts + ". If no card has failed, stop pbs_server, " +
			"correct server_priv/nodes, and start it again. Lowering gpus with qmgr can crash the server"}
	case sick >= 0:
		d := report.Devices[sick]
		return gpuTrouble{level: Warning, text: fmt.Sprintf("GPU %d is sick, and gets no jobs: %s. See lanai showgpus", d.Index, d.Cause)}
	}
	return gpuTrouble{level: OK, text: "the GPUs found match the nodes file"}
}
