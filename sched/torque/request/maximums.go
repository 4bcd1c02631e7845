package request

import (
	"fmt"

	"lanai/sched"
	"lanai/sched/units"
)

// Maximums are the queue's or the server's resources_max for procct, nodect and mem. Zero stands for none.
type Maximums struct {
	Cores, Nodes int64
	Memory       sched.Bytes
}

// checkMaximums holds a job to resources_max where its size comes from words that the
// server does not count. Those would otherwise be a way round the limit.
func (p *parser) checkMaximums() error {
	over := func(resource, asked, most string) error {
		return fmt.Errorf("it asks for %s, and its queue's resources_max.%s allows %s", asked, resource, most)
	}
	switch most, total := p.defaults.Most, p.Request.Total(); {
	case !p.sizeUncounted:
	case most.Cores > 0 && total.Cores > most.Cores:
		return over("procct", units.Count(total.Cores, "core"), fmt.Sprint(most.Cores))
	case most.Nodes > 0 && p.Request.Hostcount() > most.Nodes:
		return over("nodect", units.Count(p.Request.Hostcount(), "node"), fmt.Sprint(most.Nodes))
	case most.Memory > 0 && total.Memory > most.Memory:
		return over("mem", total.Memory.String(), most.Memory.String())
	}
	return nil
}
