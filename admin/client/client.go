// Package client reaches a running lanai, on its local socket or over SSH, and
// joins the caller's standard streams to a command there. It may set the
// terminal's mode, and reads the user's SSH keys and known hosts. For a client
// host's relay, it also keeps the head's key in a file.
package client

import (
	"context"
	"io"

	"lanai/admin/internal/wire"
)

// A Client is a [Local] or a [Remote].
type Client interface {
	// Run runs the command args. Without one it opens the prompt on a terminal,
	// and otherwise runs each line of stdio.In. An error means that the command's
	// own result is not known.
	Run(ctx context.Context, args []string, stdio Stdio) (exitCode int, err error)
}

// Stdio is a client's standard streams. Those that are an *os.File on a
// terminal get colour, the prompt and full-screen commands. In is read only if
// the command asks for input, and may be nil.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

// An exchange sends a command over one transport, and serves it until it ends.
// A goroutine that it has started calls fail to end it early.
type exchange func(ctx context.Context, fail func(error), command string, console *console) (exitCode int, err error)

// run is [Client.Run] for either transport.
func run(ctx context.Context, args []string, stdio Stdio, send exchange) (exitCode int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	console := newConsole(stdio, args)
	exitCode, err = send(ctx, cancel, wire.JoinWords(args), console)
	return console.close(ctx, exitCode, err)
}
