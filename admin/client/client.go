// Package client reaches a running lanai, on its local socket or over SSH, and
// joins the caller's standard streams to a command there. It may set the
// terminal's mode, and reads the user's SSH keys and known hosts.
package client

import (
	"context"
	"io"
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
