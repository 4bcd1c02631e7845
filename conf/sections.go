package conf

import (
	"errors"
	"slices"

	"lanai/sched"
)

var socketPath = orWord(off, filePath)

// fields lists the keys and sections at the top level of the file.
func (c *Config) fields() []field {
	p := c.Policy
	fields := []field{
		bind("state_dir", &c.StateDir, filePath),
		bind("timezone", &p.Zone, timeZone),
		section("torque",
			bind("server", &c.Torque.Server, server),
			bind("home", &c.Torque.Home, orWord("auto", filePath)),
			bind("accounting", &c.Torque.Accounting, orWord("auto", filePath)),
			bind("poll", &c.Torque.Poll, duration(sched.Second, sched.Day)),
			bind("wake", &c.Torque.Wake, address),
			bind("comments", &c.Torque.Comments, boolean),
			bind("cancel_overrun", &c.Torque.CancelOverrun, boolean),
			bind("placeholder_user", &c.Torque.PlaceholderUser, orWord("off", oneName)),
			bind("overrun_grace", &c.Torque.OverrunGrace, duration(0, sched.Endless)),
		),
		section("admin",
			bind("listen", &c.Admin.Listen, address),
			bind("socket", &c.Admin.Socket, socketPath),
			bind("admin_keys", &c.Admin.AdminKeys, filePath),
			bind("operator_keys", &c.Admin.OperatorKeys, filePath),
			bind("viewer_keys", &c.Admin.ViewerKeys, filePath),
			bind("client_keys", &c.Admin.ClientKeys, filePath),
			bind("admins", &c.Admin.Admins, names),
			bind("operators", &c.Admin.Operators, names),
			bind("viewers", &c.Admin.Viewers, everyone),
		),
		section("metrics",
			bind("listen", &c.Metrics.Listen, address),
			bind("show_names", &c.Metrics.ShowNames, boolean),
		),
		section("priority", priorityFields(&p.Priority)...),
		section("fairshare",
			bind("window", &p.Fairshare.Window, duration(sched.Second, sched.Endless)),
			bind("windows", &p.Fairshare.Windows, whole[int](1, 1000)),
			bind("decay", &p.Fairshare.Decay, number(0, 1)),
			bind("curve", &p.Fairshare.Curve, choice(sched.CurveBounded, sched.CurveDifference, sched.CurveRatio)),
			bind("users_within", &p.Fairshare.UsersWithin, orWord("cluster", choice(sched.Group, sched.Account))),
			bind("charge_memory", &p.Fairshare.ChargeMemory, boolean),
			gpuRates(&p.Fairshare.GPURates),
		),
		section("backfill",
			bind("order", &p.Backfill.Order, choice(sched.BackfillSmallest, sched.BackfillPriority, sched.BackfillOff)),
			bind("depth", &p.Backfill.Depth, whole[int](0, 1_000_000)),
			bind("slack", &p.Backfill.Slack, duration(0, sched.Endless)),
		),
		section("placement",
			bind("strategy", &p.Placement.Strategy, choice(sched.Pack, sched.Spread, sched.LeastLoad, sched.FirstFit)),
			bind("node_access", &p.Placement.Access, access),
			bind("keep_cores", &p.Placement.KeepCores, whole[int64](0, 1_000_000)),
			bind("keep_memory", &p.Placement.KeepMemory, size),
			bind("node_sets", &p.Placement.NodeSets, names),
			bind("mix_node_sets", &p.Placement.MixNodeSets, boolean),
			bind("avoid_stray_gpus", &c.AvoidStrayGPUs, boolean),
		),
		section("preemption",
			bind("mode", &p.Preemption.Mode, choice(sched.PreemptOff, sched.PreemptRequeue, sched.PreemptCancel, sched.PreemptSuspend)),
			bind("min_run_time", &p.Preemption.MinRunTime, duration(0, sched.Endless)),
		),
		section("requests", c.requests.fields()...),
		namedResources(&p.Cluster),
		collection("node", `[node."n[001-016]"]`, c.nodes.read),
		collection("reservation", "[reservation.NAME]", c.readReservation),
	}
	for _, kind := range sched.Kinds {
		fields = append(fields, collection(string(kind), "["+string(kind)+".NAME]", func(e *entry) error {
			return c.readRule(kind, e)
		}))
	}
	return fields
}

// namedSections lists the keys of the sections that the site names.
func namedSections() []field {
	list := []field{
		section("node", new(nodeRule).fields()...),
		section("reservation", new(standingReservation).fields()...),
	}
	for _, kind := range sched.Kinds {
		list = append(list, section(string(kind), ruleFields(kind, new(sched.Rule))...))
	}
	return list
}

func priorityFields(p *sched.PriorityPolicy) []field {
	weighed := func(name string, w *sched.Weight) []field {
		return []field{bind(name, &w.Weight, weight), bind(name+"_cap", &w.Cap, orWord("none", amount))}
	}
	return slices.Concat(
		weighed("credential", &p.Credential),
		weighed("user", &p.User), weighed("group", &p.Group), weighed("account", &p.Account),
		weighed("queue", &p.Queue), weighed("qos", &p.QOS),
		weighed("fairshare", &p.Fairshare),
		weighed("user_share", &p.UserShare), weighed("group_share", &p.GroupShare), weighed("account_share", &p.AccountShare),
		weighed("queue_share", &p.QueueShare), weighed("qos_share", &p.QOSShare),
		weighed("service", &p.Service),
		weighed("wait", &p.Wait), weighed("expansion", &p.Expansion),
		weighed("size", &p.Size),
		weighed("nodes", &p.Nodes), weighed("cores", &p.Cores), weighed("gpus", &p.GPUs), weighed("memory", &p.Memory),
		weighed("equivalents", &p.Equivalents), weighed("walltime", &p.Walltime),
		weighed("core_seconds", &p.CoreSeconds), weighed("smallness", &p.Smallness),
		[]field{
			bind("shortest_walltime", &p.ShortestWalltime, duration(0, sched.Endless)),
			bind("at_least_one", &p.AtLeastOne, boolean),
		},
	)
}

var errBadName = errors.New("a name cannot be empty or hold blanks, commas, colons, brackets or wildcards")

func gpuRates(rates *[]sched.GPURate) field {
	return collection("gpu_rates", "gpu_rates = { a100 = 16 }", func(e *entry) error {
		if !nameOrEveryone(e.name) {
			return errBadName
		}
		cores, err := amount.parse(e)
		// The first rate that matches counts, so the one for every model stays last.
		at := len(*rates)
		if at > 0 && (*rates)[at-1].Model == sched.Everyone {
			at--
		}
		*rates = slices.Insert(*rates, at, sched.GPURate{Model: e.name, Cores: cores})
		return err
	})
}

func namedResources(list *[]sched.Named) field {
	return collection("resources", "resources = { matlab = 2 }", func(e *entry) error {
		if !ValidName(e.name) {
			return errBadName
		}
		if slices.Contains([]string{"cores", "procs", "ncpus", "gpus", "mem", "memory"}, e.name) {
			return errors.New("cores, memory and GPUs come from Torque; give a resource of your own another name")
		}
		n, err := count.parse(e)
		*list = append(*list, sched.Named{Name: e.name, Count: n})
		return err
	})
}
