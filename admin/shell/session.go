// Package shell runs one caller's commands, whichever way the caller came in: a
// single command, a script on standard input, or the prompt with its line editing
// and completion. It touches only the streams that it is given, and knows nothing
// of SSH or the socket.
package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"lanai/admin"
	"lanai/admin/internal/wire"
	"lanai/sched/units"
)

// ErrInterrupted is the cause with which to cancel a session's context when the
// caller presses Ctrl-C outside a terminal. The session then ends without a message.
var ErrInterrupted = errors.New("interrupted")

// A Session is one caller's visit. Fill in its fields, and call [Session.Serve] once.
type Session struct {
	Commands admin.Commands
	Greeting string // shown above the first prompt
	Log      *slog.Logger

	// Identify says who the caller is now. It is called before each command, and
	// also every Recheck. An error ends the session.
	Identify func() (admin.Caller, error)
	Recheck  time.Duration
	Pace     func(context.Context) error // waits out a rate limit; nil for none

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Screen         *Screen // nil without a terminal

	// InputOnDemand is set for lanai's own client, which leaves its input and
	// its terminal's mode alone until Stdin is read.
	InputOnDemand bool

	output   *output
	keyboard *keyboard // nil without a terminal
	end      context.CancelCauseFunc
}

// Serve runs the command args, or without one a script or the prompt.
func (s *Session) Serve(ctx context.Context, args []string) (exitCode int) {
	ctx, s.end = context.WithCancelCause(ctx)
	defer s.end(nil)
	go s.watchAccess(ctx)

	s.output = &output{failed: s.end}
	defer s.output.flush()
	s.Stdout, s.Stderr = s.output.stream(s.Stdout), s.output.stream(s.Stderr)
	if s.Screen != nil {
		s.keyboard = newKeyboard(ctx, s.Stdin)
		if !s.InputOnDemand {
			s.keyboard.start() // Ctrl-C comes as input
		}
	}

	switch {
	case len(args) > 0 && isExit(args):
		exitCode = s.exitStatus(args, 0)
	case len(args) > 0:
		exitCode = s.run(ctx, args, s.Stdin)
		if exitCode == 0 {
			return 0
		}
	case s.Screen != nil:
		exitCode = s.prompt(ctx)
	default:
		exitCode = s.script(ctx)
	}
	if ctx.Err() != nil {
		if errors.Is(context.Cause(ctx), ErrInterrupted) {
			return admin.ExitInterrupted
		}
		s.complain(context.Cause(ctx))
		return admin.ExitFailure
	}
	return exitCode
}

// watchAccess ends a session whose key is gone, even one that sits in top.
// The key must be missing twice running, since an editor may empty a file while saving it.
func (s *Session) watchAccess(ctx context.Context) {
	ticker := time.NewTicker(s.Recheck)
	defer ticker.Stop()
	missed := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		_, err := s.Identify()
		if err != nil && missed {
			s.end(err)
		}
		missed = err != nil
	}
}

// admit waits out the rate limit and says who is calling now. It ends the session
// if the caller has lost access.
func (s *Session) admit(ctx context.Context) (admin.Caller, bool) {
	if s.Pace != nil && s.Pace(ctx) != nil {
		return admin.Caller{}, false
	}
	caller, err := s.Identify()
	if err != nil {
		s.end(err)
	}
	return caller, ctx.Err() == nil
}

// run runs one command.
func (s *Session) run(ctx context.Context, args []string, stdin io.Reader) (exitCode int) {
	caller, ok := s.admit(ctx)
	if !ok {
		return admin.ExitFailure
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	interrupted := func() bool { return errors.Is(context.Cause(ctx), ErrInterrupted) }

	call := admin.Call{Caller: caller, Args: args, Stdin: stdin, Stdout: s.Stdout, Stderr: s.Stderr}
	if s.Screen != nil {
		keys := s.keyboard.lend(func() { cancel(ErrInterrupted) })
		defer keys.giveBack()
		size, resized, unwatch := s.Screen.watch()
		defer unwatch()
		call.Terminal = &admin.Terminal{Term: s.Screen.term, NoColor: s.Screen.noColor, Size: size, Resized: resized, Keys: keys}
		call.Stdin = strings.NewReader("")
		// Ctrl-C cuts a long listing short, but a full-screen command must be able to restore the screen.
		call.Stdout = &gatedWriter{s.Stdout, func() bool { return interrupted() && !keys.used.Load() }}
	}

	if !Survive(s.Log, func() { exitCode = s.Commands.Run(ctx, call) }) {
		s.complain(errors.New("internal error: the scheduler's log has the details"))
		exitCode = admin.ExitFailure
	}
	if interrupted() {
		exitCode = admin.ExitInterrupted
	}
	cancel(nil)
	return exitCode
}

// script runs each line of standard input. Like a shell it goes on after a
// failure, but the last failure decides the exit code.
func (s *Session) script(ctx context.Context) (exitCode int) {
	// A pipe lets the session end while the caller sends nothing.
	text, feed := io.Pipe()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, units.WithoutBOM(s.Stdin))
		feed.CloseWithError(err)
	}()
	defer text.Close()

	lines := bufio.NewScanner(text)
	lines.Buffer(nil, wire.MaxCommand)
	number := 1
	// Checking Err here keeps a line that a lost connection cut short from running.
	for ; lines.Scan() && lines.Err() == nil && ctx.Err() == nil; number++ {
		args, err := wire.SplitWords(lines.Text())
		switch {
		case err != nil:
			s.complain(fmt.Errorf("line %d: %w", number, err))
			exitCode = admin.ExitUsage
		case len(args) == 0:
		case isExit(args):
			return s.exitStatus(args, exitCode)
		default:
			if code := s.run(ctx, args, strings.NewReader("")); code != 0 {
				exitCode = code
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		s.complain(fmt.Errorf("line %d is longer than %d MiB", number, wire.MaxCommand>>20))
	}
	if lines.Err() != nil {
		return admin.ExitFailure
	}
	return exitCode
}

func isExit(args []string) bool {
	return args[0] == "exit" || args[0] == "quit"
}

// exitStatus reads "exit [N]".
func (s *Session) exitStatus(args []string, otherwise int) int {
	if len(args) == 1 {
		return otherwise
	}
	code, err := strconv.ParseUint(args[1], 10, 8)
	if err != nil || len(args) > 2 {
		s.complain(fmt.Errorf("%s takes at most one number, from 0 to 255", args[0]))
		return admin.ExitUsage
	}
	return int(code)
}

func (s *Session) complain(err error) {
	Complain(s.Stderr, err)
}

// Complain tells the caller of a failure that is not a command's own.
func Complain(stderr io.Writer, err error) {
	_, _ = fmt.Fprintf(stderr, "lanai: %v\n", err)
}

// Survive runs work, and reports false if it panicked. Nothing that a caller
// sends may stop the scheduler.
func Survive(log *slog.Logger, work func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("internal error while serving a caller", "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	work()
	return true
}
