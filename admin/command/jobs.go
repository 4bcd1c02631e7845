package command

import (
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/daemon"
)

func shortID(j *sched.Job) string { return daemon.ShortID(j.ID) }

// jobFeatures lists the properties that any of a job's nodes must have.
func jobFeatures(j *sched.Job) []string {
	list := slices.Clone(j.Request.Features)
	for _, part := range j.Request.Parts {
		list = append(list, part.Properties...)
	}
	return distinct(list)
}

// describePlacement reads as "n001 (8 cores, 2 GPUs), n002 (8 cores)".
func describePlacement(p sched.Placement) string {
	return some(mapped(p, func(s sched.Slot) string {
		return s.Node + " (" + sched.Resources{Cores: s.Held.Cores, GPUs: s.Held.GPUs}.String() + ")"
	}))
}

// sentence ends text with a full stop.
func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

func isTrue(setting *bool) bool { return setting != nil && *setting }
