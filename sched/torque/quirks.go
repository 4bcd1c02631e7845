package torque

import "lanai/pbsproto"

// quirks are the faults and habits of one release of Torque that must be worked around.
type quirks struct {
	// After a restart, or once a job was suspended, its GPUs count as free although
	// it goes on using them. A MOM's next report of them mends that; for GPUs that
	// only the nodes file knows of, nothing does.
	forgetsGPUs bool
	// A job in shared mode gets the lowest reported GPUs, even those in use.
	stacksSharedJobs bool
	// Built without NVIDIA support, it takes a GPU mode for a node property.
	mayNotKnowModes bool
	showsSlotLimits bool
	// A start takes one of its array's slots for good, unless that run ends the job. See arrayslots.go.
	keepsSlots bool
	// A start that it refuses for a slot limit leaks its cores.
	leaksAtSlotLimit bool
	// It takes no count of cores on a node written NAME:ts, and refuses to be given one.
	hasTimeSharedNodes bool
	// It often fails to reach a healthy MOM, because it collides with its own source port.
	collidesWithItself bool
	// It waits only six seconds for a MOM, which one slow prologue nearly uses up.
	givesUpOnMOMs bool
	// It has no exec_gpus, so a job's status cannot say that the job got its GPUs.
	hidesGPUs bool
	// Built with cgroups, it lets a job open the GPUs in gpus_reserved, and not those in exec_gpus.
	confinesByReserved bool
}

func quirksOf(v pbsproto.Version) quirks {
	keepsGPUs := v.Since(6, 0, 4) || v.AtLeast(6, 1, 2)
	return quirks{
		forgetsGPUs:        !keepsGPUs || v.Inferred, // asking cannot rule it out
		stacksSharedJobs:   !v.Since(5, 1, 3) && !v.AtLeast(6, 0, 2),
		mayNotKnowModes:    v.Major < 4,
		showsSlotLimits:    v.Major >= 6,
		leaksAtSlotLimit:   v.Major < 4,
		keepsSlots:         !v.Since(5, 0, 2) && !v.AtLeast(5, 1, 1),
		hasTimeSharedNodes: v.Major < 4,
		givesUpOnMOMs:      v.Major < 4,
		collidesWithItself: v.Major < 4,
		hidesGPUs:          !v.HasJobAttr("exec_gpus"),
		confinesByReserved: v.HasJobAttr("gpus_reserved"),
	}
}
