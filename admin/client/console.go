package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"lanai/admin"
	"lanai/admin/internal/wire"
)

// console is the client's side of a session.
type console struct {
	Stdio
	terminal *wire.Terminal // nil if the server is not to use one
	restore  func()         // nil unless the terminal is raw
}

func newConsole(stdio Stdio, args []string) *console {
	c := &console{Stdio: stdio}
	if c.In == nil {
		c.In = strings.NewReader("")
	}
	_, typing := terminalFD(c.In)
	if _, ok := terminalFD(c.Out); ok && (typing || len(args) > 0) {
		c.terminal = &wire.Terminal{Term: os.Getenv("TERM"), NoColor: os.Getenv("NO_COLOR") != "", Size: c.size()}
	}
	return c
}

// terminalFD returns the descriptor of a reader or writer that is a terminal.
func terminalFD[Stream any](stream Stream) (fd int, ok bool) {
	file, ok := any(stream).(*os.File)
	if !ok {
		return 0, false
	}
	raw, err := file.SyscallConn() // Fd would switch the file to blocking mode
	if err != nil || raw.Control(func(descriptor uintptr) { fd = int(descriptor) }) != nil {
		return 0, false
	}
	return fd, term.IsTerminal(fd)
}

func (c *console) size() admin.Size {
	fd, _ := terminalFD(c.Out)
	width, height, _ := term.GetSize(fd) // the server has a default for zero
	return admin.Size{Width: width, Height: height}
}

// followSize reports each change of the terminal's size until ctx ends.
func (c *console) followSize(ctx context.Context, resized func(admin.Size)) {
	if c.terminal == nil {
		return
	}
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changes)
		for {
			select {
			case <-changes:
				resized(c.size())
			case <-ctx.Done():
				return
			}
		}
	}()
}

// takeKeys makes the terminal's input raw, until close. Output processing
// stays on, so lines may still end in "\n".
func (c *console) takeKeys() error {
	fd, typing := terminalFD(c.In)
	if c.terminal == nil || !typing || c.restore != nil {
		return nil
	}
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return fmt.Errorf("setting up the terminal: %w", err)
	}
	c.restore = func() { _ = term.Restore(fd, saved) }
	mode, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return fmt.Errorf("setting up the terminal: %w", err)
	}
	mode.Oflag |= unix.OPOST | unix.ONLCR
	return unix.IoctlSetTermios(fd, unix.TCSETS, mode)
}

// leaveFullScreen undoes what a full-screen command sets: the alternate screen, a
// hidden cursor, bracketed paste, extended keys and colours. It first saves the
// cursor, which then stays put if no such command was running.
const leaveFullScreen = "\x1b7\x1b[?1049l\x1b[?25h\x1b[?2004l\x1b[>4m\x1b[=0;1u\x1b[m\n"

// close restores the terminal and settles a client's result. An exchange that
// ctx stopped reports the cause, or for a plain cancellation, an interrupt.
func (c *console) close(ctx context.Context, exitCode int, err error) (int, error) {
	if c.restore != nil {
		if err != nil {
			_, _ = io.WriteString(c.Out, leaveFullScreen)
		}
		c.restore()
	}
	switch {
	case err == nil:
		return exitCode, nil
	case ctx.Err() == nil:
		return admin.ExitFailure, err
	case errors.As(context.Cause(ctx), new(*streamError)), errors.Is(ctx.Err(), context.DeadlineExceeded):
		return admin.ExitFailure, context.Cause(ctx)
	}
	return admin.ExitInterrupted, nil
}

// streamError is a failure of the client's own standard streams.
type streamError struct {
	doing string
	err   error
}

func (e *streamError) Error() string { return e.doing + ": " + e.err.Error() }
func (e *streamError) Unwrap() error { return e.err }

var errConnectionLost = errors.New("the connection to the scheduler was lost before the command ended")
