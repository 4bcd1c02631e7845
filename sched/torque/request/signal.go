package request

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lanai/sched"
	"lanai/sched/rm"
)

// signalNames are those that a MOM knows. Torque's own "suspend" and "resume" must never
// be among them: lanai sends the signal as a manager, and a user may not ask for those.
var signalNames = strings.Fields(`HUP INT QUIT ILL TRAP IOT ABRT FPE KILL BUS SEGV PIPE ALRM TERM URG STOP TSTP CONT CHLD CLD
	TTIN TTOU IO POLL XCPU XFSZ VTALRM PROF WINCH USR1 USR2`)

// signal reads [SIGNAL][@TIME], which asks for a signal that long before the walltime ends.
func (p *parser) signal(text string) error {
	const highest, defaultLead = 64, "60"
	name, lead, _ := strings.Cut(text, "@")
	name = strings.TrimPrefix(strings.ToUpper(cmp.Or(name, "TERM")), "SIG")
	if number, err := parseCount(name, 1, highest); err == nil {
		name = strconv.FormatInt(number, 10)
	} else if slices.Contains(signalNames, name) {
		name = "SIG" + name
	} else {
		return fmt.Errorf("%w signal; write one such as 15@120 or USR1@5:00", errUnknown)
	}
	before, err := ParseDuration(cmp.Or(lead, defaultLead))
	if err == nil {
		p.Signal = rm.Signal{Name: name, Before: max(before, sched.Second)}
	}
	return err
}

// checkSignal drops a signal that would be due before the job had begun.
func (p *parser) checkSignal() {
	if p.Signal.Name != "" && p.Signal.Before >= p.Request.Walltime {
		p.current.text = "signal"
		p.passOver("the job needs a walltime of more than " + p.Signal.Before.String())
		p.Signal = rm.Signal{}
	}
}
