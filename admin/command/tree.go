package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/report"
)

// Tree runs commands against a scheduler. It implements [admin.Commands].
type Tree struct {
	daemon   *daemon.Daemon
	throttle throttle
}

// New returns the commands of a scheduler.
func New(d *daemon.Daemon) *Tree { return &Tree{d, newThrottle()} }

// A request is one call of a command, with the view of the cluster that it works on.
type request struct {
	admin.Call
	*Tree
	ctx    context.Context
	view   *daemon.View
	now    sched.Time
	json   bool
	rows   *report.Reader    // of view, at now
	groups map[string]string // by user; see groupOf

	abandoned error // why a question went unanswered
}

// Run runs one command, and returns 0 only if all of it succeeded.
func (t *Tree) Run(ctx context.Context, call admin.Call) int {
	r := &request{Call: call, ctx: ctx, Tree: t, groups: map[string]string{}}
	r.look()
	out, stderr := r.page(call.Stdout), r.page(call.Stderr)

	var err error
	switch name := call.Args[0]; name {
	case "help", "?", "--help", "-h":
		err = r.help(out, call.Args[1:])
	case CompleteCommand:
		for _, word := range t.Complete(call.Caller, call.Args[1:]) {
			out.line("%s", word)
		}
	default:
		err = r.run(out, stderr)
	}
	if err = errors.Join(err, out.flush()); err != nil {
		r.printError(stderr, err)
	}
	_ = stderr.flush() // nowhere to report it
	if err != nil {
		return 1
	}
	return 0
}

// look takes up the latest view.
func (r *request) look() {
	r.now = sched.Time(r.daemon.Now().Unix())
	r.setView(r.viewFor(r.Caller))
}

func (r *request) setView(v *daemon.View) { r.view, r.rows = v, report.New(v, r.now) }

func (r *request) page(out io.Writer) *page {
	p := &page{out: out, zone: r.view.Policy.Zone}
	if r.Terminal != nil {
		p.color, p.width = !r.Terminal.NoColor, r.Terminal.Size.Width
	}
	return p
}

// clock returns the present in the cluster's time zone.
func (r *request) clock() time.Time { return time.Unix(int64(r.now), 0).In(r.view.Policy.Zone) }

func (r *request) help(out *page, names []string) error {
	if len(names) == 0 {
		writeOverview(out, r.Caller)
		return nil
	}
	s := find(names[0])
	if s == nil {
		return unknownCommand(names[0])
	}
	s.invoke().writeHelp(out)
	return nil
}

func (r *request) run(out, stderr *page) error {
	s := find(r.Args[0])
	if s == nil {
		return unknownCommand(r.Args[0])
	}
	in := s.invoke()
	if err := in.parse(r.Args[1:]); err != nil {
		return err
	}
	if r.json = in.json; in.help {
		in.writeHelp(out)
		return nil
	}
	if !s.allows(r.Caller) && (s.reads == "" || !in.flags.Changed(s.reads)) {
		return fmt.Errorf("%s is for %s; your role is %s", s.name, s.audience(), r.Caller.Role)
	}
	if !s.anytime {
		if err := r.needCluster(); err != nil {
			return err
		}
	}

	res, err := in.act(r, in.flags.Args())
	if r.abandoned != nil {
		return r.abandoned
	}
	// Taken afterwards, so that schedctl -r does not end by saying "paused".
	notices := r.warnings()
	if res != nil {
		*res.head() = heading{r.now, notices}
		if in.json {
			err = errors.Join(err, out.json(res))
		} else {
			res.text(out)
		}
	}
	// Notices go last, where a terminal shows them, and to standard error, where
	// they cannot upset a program that reads Maui's layouts.
	_ = out.flush() // Run reports it
	for _, text := range notices {
		stderr.tinted(yellow, "WARNING: %s", text)
	}
	return err
}

func (s *spec) allows(caller admin.Caller) bool {
	if s.ownJobs && caller.User == "" {
		return caller.Role >= admin.Operator
	}
	return caller.Role >= s.role
}

// need refuses a caller below role.
func (r *request) need(role admin.Role, what string) error {
	if r.Caller.Role < role {
		return fmt.Errorf("%s needs the role %s; yours is %s", what, role, r.Caller.Role)
	}
	return nil
}

// startupWait is how long a command waits for a scheduler's first read of Torque.
const startupWait = 5 * time.Second

// needCluster keeps a cluster that has never been read from passing for an empty one.
func (r *request) needCluster() error {
	if !r.view.LastRead.IsZero() {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, startupWait)
	defer cancel()
	for {
		changed := r.daemon.Changed()
		switch r.look(); {
		case !r.view.LastRead.IsZero():
			return nil
		case r.view.LastError != "":
			return fmt.Errorf("lanai has not yet been able to read Torque: %s", r.view.LastError)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errors.New("lanai is still making its first read of Torque")
		}
	}
}

// A usageError is a fault in how the command was typed.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A hint is advice that follows an error.
type hint string

func (h hint) Error() string { return string(h) }

// printError writes one line for each error that err joins.
func (r *request) printError(p *page, err error) {
	switch e := err.(type) { //nolint:errorlint // a wrapped error belongs on its wrapper's line
	case interface{ Unwrap() []error }:
		for _, each := range e.Unwrap() {
			r.printError(p, each)
		}
	case hint:
		p.line("%s", e)
	case usageError:
		p.tinted(red, "ERROR: %s", e)
		p.line(`Usage: %s; "%s --help" says more.`, find(r.Args[0]).usage(), r.Args[0])
	default:
		p.tinted(red, "ERROR: %s", err)
	}
}
