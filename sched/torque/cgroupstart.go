package torque

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// underCgroups reports whether the server will place the job by its own reading of the request.
// A job that is bound to its hosts keeps the place that it had.
func (a *attempt) underCgroups() bool { return a.cluster.site.HasCgroups() && a.job.boundTo == "" }

// shareOut works out which part of the request each host is for. Within a part, shorter
// names go first: a MOM takes the first entry of cpuset_string that contains its name.
func (a *attempt) shareOut() {
	if !a.underCgroups() {
		return
	}
	parsed := a.job.asked(a.cluster.site).Parsed
	shares, placement := a.cluster.site.Shares(&parsed, a.start.Placement), slices.Clone(a.start.Placement)
	a.shares = make(map[string]request.Share, len(shares))
	for i, slot := range placement {
		a.shares[slot.Node] = shares[i]
	}
	slices.SortStableFunc(placement, func(x, y sched.Slot) int {
		return cmp.Or(a.shares[x.Node].Part-a.shares[y.Node].Part, len(x.Node)-len(y.Node))
	})
	a.start.Placement = placement
}

// hostOf returns what the destination says of a slot.
func (a *attempt) hostOf(slot sched.Slot) pbsproto.Host {
	host := pbsproto.Host{Name: slot.Node, Cores: int(slot.Held.Cores), GPUs: int(slot.Held.GPUs)}
	if share, shared := a.shares[slot.Node]; shared {
		host.Cores, host.Part = int(share.Procs), share.Part
	}
	if slices.Contains(a.unnamed, slot.Node) {
		host.GPUs = 0
	}
	return host
}

// reserve writes into the job what a server with cgroups must find there at the start.
//
// gpus_reserved decides which GPUs the job can open. The server only adds to it, and the MOM
// reads the first entry. exec_host is for a refusal: without one, the server does not
// free the cores of a host that follows a | in the destination.
func (a *attempt) reserve(ctx context.Context, s *jobStatus, to pbsproto.Destination) error {
	if !a.underCgroups() {
		return nil
	}
	reserved, err := a.chooseGPUs()
	if err != nil {
		return err
	}
	var hosts []string
	for _, h := range to.Hosts {
		hosts = append(hosts, h.Name+"/0")
	}
	var changes []pbsproto.Attr
	set := func(name, old, value string) {
		if value != old {
			changes = append(changes, pbsproto.Set(name, value))
		}
	}
	set("gpus_reserved", s.pinned.gpus, reserved)
	// An exec_host that is there already may be all that tells where a checkpoint is.
	if a.listedHosts = s.execHost == "" && to.Hosts[len(to.Hosts)-1].Part > 0; a.listedHosts {
		set("exec_host", "", strings.Join(hosts, "+"))
	}
	if a.job.mergedNodes != "" {
		changes = append(changes, pbsproto.SetResource("nodes", a.job.mergedNodes))
	}
	if len(changes) == 0 {
		return nil
	}
	return a.client.ModifyJob(ctx, a.job.ID, changes...)
}

// unlistHosts takes back the exec_host of a job that was not started after all.
func (a *attempt) unlistHosts(ctx context.Context) {
	if a.listedHosts {
		_ = a.client.ModifyJob(ctx, a.job.ID, pbsproto.Set("exec_host", "")) // its next start replaces it anyway
	}
}

// chooseGPUs returns the job's gpus_reserved, which is empty if lanai chooses none of its GPUs.
func (a *attempt) chooseGPUs() (string, error) {
	chosen, anyChosen := map[string][]int{}, false
	for _, slot := range a.start.Placement {
		n := a.cluster.Node(slot.Node)
		switch {
		case slot.Held.GPUs == 0:
			chosen[n.Name] = nil
		case n.use.chosen:
			if chosen[n.Name], anyChosen = a.chooseOn(n, slot.Held), true; int64(len(chosen[n.Name])) != slot.Held.GPUs {
				return "", staleError{fmt.Errorf("%s no longer has the GPUs free that were planned", n.Name)}
			}
		}
	}
	if !anyChosen {
		return "", nil
	}
	a.chosen = chosen
	return request.ReservedText(chosen), nil
}

// chooseOn picks a slot's GPUs among those that are sound and free, and of the kinds that the plan gave it.
func (a *attempt) chooseOn(n *Node, held sched.Resources) (indices []int) {
	planned := n
	n, others := a.driver.shared.nodeNow(planned)
	free := map[string][]gpu.Device{}
	for _, g := range n.GPUs {
		taken := n.use.slots[g.Index].Held || len(a.driver.shared.holders(rm.GPU{Node: n.Name, Index: g.Index}, a.job.ID)) > 0
		soundAsPlanned := g.Index < len(planned.GPUs) && planned.GPUs[g.Index].Verdict.Condition == gpu.Usable
		if g.Verdict.Condition != gpu.Usable || !soundAsPlanned || taken {
			continue
		}
		kind := ""
		if len(held.Named) > 0 && len(n.kinds) > 0 {
			kind = n.kinds[g.Index]
		}
		free[kind] = append(free[kind], g.Device)
	}
	wanted := held.Named
	if len(wanted) == 0 {
		wanted = []sched.Named{{Count: held.GPUs}}
	}
	sockets := foreseenSockets(n, others, a.job, held)
	for _, kind := range wanted {
		indices = append(indices, gpu.Choose(free[kind.Name], int(kind.Count), sockets)...)
	}
	slices.Sort(indices)
	return indices
}

// notAsChosen returns the node, if any, on which the job can open other GPUs than were chosen for it.
func (a *attempt) notAsChosen(j *Job) (node string, fault error) {
	for _, name := range a.nodes {
		var got []int
		for _, g := range j.GPUs {
			if g.Node == name {
				got = append(got, g.Index)
			}
		}
		if want, chosen := a.chosen[name]; chosen && !slices.Equal(got, want) {
			return name, fmt.Errorf("it can open the GPUs %v of %s, and not %v", got, name, want)
		}
	}
	return "", nil
}

// refusedToPlace reports whether the server found the node's slots free, but no room for
// the job among its threads, memory and GPUs. That refusal alone gives no reason.
func (a *attempt) refusedToPlace(refused *pbsproto.Error) bool {
	return a.underCgroups() && refused != nil && !strings.Contains(refused.Text, "MSG=")
}
