package request

import (
	"slices"
	"strings"

	"lanai/sched"
)

// firstHost is what Maui's MFEATURE and MMEM ask of the host that runs the script.
type firstHost struct {
	properties []string
	memory     sched.Bytes
}

// firstHostMemory reads a comparison and megabytes, such as >=512.
func (p *parser) firstHostMemory(text string) error {
	if strings.HasPrefix(text, "<") || strings.HasPrefix(text, "!") {
		p.passOver("a host with more memory will do")
		return nil
	}
	return raise(&p.first.memory, withUnit(strings.TrimLeft(text, ">="), "mb"))
}

// setFirstTaskApart makes the first task a part of its own, with what is asked of its host.
func (p *parser) setFirstTaskApart() {
	if len(p.first.properties) == 0 && p.first.memory == 0 {
		return
	}
	parts := p.Request.Parts
	first := parts[0]
	first.Tasks, first.Task.Memory = 1, max(first.Task.Memory, p.first.memory)
	first.Properties = slices.Concat(first.Properties, p.first.properties)
	if parts[0].Tasks--; parts[0].Tasks == 0 {
		parts = parts[1:]
	}
	p.Request.Parts = append([]sched.Part{first}, parts...)
}
