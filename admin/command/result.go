package command

import (
	"lanai/sched"
)

// A result is printed by its text method, or marshalled as JSON.
type result interface {
	text(p *printer)
	head() *heading
}

// heading is embedded in every result. The tree fills it in after the action has run.
type heading struct {
	Time    sched.Time `json:"time"`
	Notices []string   `json:"notices,omitempty"`
}

func (h *heading) head() *heading { return h }

// message is the result of a command that has one thing to say.
type message struct {
	heading
	Message string `json:"message"`
}

func (m *message) text(p *printer) { p.line("%s", m.Message) }
