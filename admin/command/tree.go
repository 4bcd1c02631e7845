package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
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
	xml    bool
	rows   *report.Reader    // of view, at now
	groups map[string]string // by user; see groupOf

	abandoned error // why a question went unanswered
}

// Run runs one command, and returns 0 only if all of it succeeded.
func (t *Tree) Run(ctx context.Context, call admin.Call) int {
	r := &request{Call: call, ctx: ctx, Tree: t, groups: map[string]string{}}
	r.refreshView()
	out, stderr := r.printer(call.Stdout), r.printer(call.Stderr)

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

// refreshView moves the request on to the latest view, and to the present.
func (r *request) refreshView() {
	r.now = sched.Time(r.daemon.Now().Unix())
	r.setView(r.viewFor(r.Caller))
}

func (r *request) setView(v *daemon.View) { r.view, r.rows = v, report.New(v, r.now) }

func (r *request) printer(out io.Writer) *printer {
	p := &printer{out: out, zone: r.view.Policy.Zone}
	if r.Terminal != nil {
		p.color, p.width = !r.Terminal.NoColor, r.Terminal.Size.Width
	}
	return p
}

// clock returns the present in the cluster's time zone.
func (r *request) clock() time.Time { return time.Unix(int64(r.now), 0).In(r.view.Policy.Zone) }

func (r *request) help(out *printer, names []string) error {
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

func (r *request) run(out, stderr *printer) error {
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
	if !s.allows(r.Caller) && !slices.ContainsFunc(s.reads, in.flags.Changed) {
		return fmt.Errorf("%s is for %s; your role is %s", s.name, s.audience(), r.Caller.Role)
	}
	done, err := r.applyMoabFlags(in.moabFlags)
	if err != nil {
		return err
	}
	defer done()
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
		if asXML, can := res.(xmlResult); can && r.xml {
			return errors.Join(err, r.printXML(out, asXML, notices))
		}
		if in.json {
			err = errors.Join(err, out.json(res))
		} else {
			res.text(out)
		}
	}
	// Notices go last, where a terminal shows them, and to standard error, where
	// they cannot upset a program that parses Maui's output.
	_ = out.flush() // Run reports it
	for _, text := range notices {
		stderr.tinted(yellow, "WARNING: %s", text)
	}
	return err
}

func (s *spec) allows(caller admin.Caller) bool { return caller.Role >= s.role }

// need refuses a caller below role.
func (r *request) need(role admin.Role, what string) error {
	if r.Caller.Role < role {
		return fmt.Errorf("%s needs the role %s; yours is %s", what, role, r.Caller.Role)
	}
	return nil
}

// startupWait is how long a command waits for the scheduler's first read of Torque.
const startupWait = 5 * time.Second

// needCluster waits for the first read of Torque, or fails. Until then the view
// would show an empty cluster.
func (r *request) needCluster() error {
	if !r.view.LastRead.IsZero() {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, startupWait)
	defer cancel()
	for {
		changed := r.daemon.Changed()
		switch r.refreshView(); {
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
