package command

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// moabFlags are those that programs written for Moab add to a command that only reads.
type moabFlags struct {
	xml, blocking bool
	format        string
	timeout       uint32
}

func (m *moabFlags) declare(flags *pflag.FlagSet) {
	flags.BoolVar(&m.xml, "xml", false, "print Moab's XML")
	flags.StringVar(&m.format, "format", "", "the `FORMAT` xml is the same as --xml")
	flags.BoolVar(&m.blocking, "blocking", false, "read Torque again first")
	flags.Bool("noblock", false, "answer from the last read of Torque, as is the default")
	flags.Uint32Var(&m.timeout, "timeout", 0, "give up waiting after so many `SECONDS`")
}

// applyMoabFlags prepares the request as the flags say. Call done when the command has run.
func (r *request) applyMoabFlags(m moabFlags) (done func(), err error) {
	if m.format != "" && !strings.EqualFold(m.format, "xml") {
		return nil, usagef("the only format is xml, not %.80q", m.format)
	}
	if r.xml = m.xml || m.format != ""; r.xml && r.json {
		return nil, usagef("--xml and --json cannot be used together")
	}
	done = func() {}
	if m.timeout > 0 {
		r.ctx, done = context.WithTimeout(r.ctx, time.Duration(m.timeout)*time.Second)
	}
	if m.blocking {
		r.catchUp()
	}
	return done, nil
}
