// Package admin says who is calling the scheduler, with what role, and what a
// call is. It holds what the packages below it share, and imports none of them.
//
// A call goes from admin/client to admin/server, which identifies the caller and
// hands the connection to admin/shell. The shell reads each command and gives it
// to [Commands], which admin/command implements.
package admin

import (
	"context"
	"fmt"
	"io"
)

// Role is how far a caller is trusted. Each role includes those before it.
type Role int

// The roles, from least trusted to most.
const (
	User Role = iota // an ordinary login, here or on a client host: may read, and act on their own jobs
	Viewer
	Operator
	Admin
)

func (r Role) String() string {
	switch r {
	case User:
		return "user"
	case Viewer:
		return "viewer"
	case Operator:
		return "operator"
	case Admin:
		return "admin"
	}
	return fmt.Sprintf("role(%d)", int(r))
}

// Via is the way a caller came in.
type Via string

// The ways in.
const (
	ViaSocket Via = "socket"
	ViaSSH    Via = "ssh"
	ViaRelay  Via = "relay" // from a client host
)

// Caller is a verified identity. It is looked up afresh for every command.
type Caller struct {
	Name string // for the audit log: a login, or a key's comment and fingerprint
	User string // the Unix login that a kernel vouches for; empty for a key, a uid with no name, and a client host's root
	Role Role
	Via  Via
}

// Call is one command to run.
type Call struct {
	Caller Caller
	Args   []string // the command's name, then its arguments; never empty

	Stdin          io.Reader // empty in a script, and when there is a Terminal
	Stdout, Stderr io.Writer // end lines with "\n", also on a terminal
	Terminal       *Terminal // nil unless Stdout is a terminal
}

// Size is a terminal's size in character cells.
type Size struct {
	Width, Height int
}

// Terminal is the caller's terminal, lent to one command.
type Terminal struct {
	Term    string      // the caller's TERM
	NoColor bool        // the caller has NO_COLOR set, or TERM is "dumb"
	Size    Size        // when the command began
	Resized <-chan Size // the latest size after a change; need not be read; closed after the command

	// Keys is raw input for a full-screen command, without echo. Once the command
	// has returned, a Read that is still waiting gets io.EOF and takes nothing
	// from the prompt. Ctrl-C cancels the context instead of arriving here,
	// unless the command has had the terminal send it as an escape sequence.
	Keys io.Reader
}

// Commands is the command tree. Its methods are called concurrently.
type Commands interface {
	// Run runs one command, checking the caller's role itself. The context ends
	// when the caller presses Ctrl-C, leaves or loses access.
	Run(ctx context.Context, call Call) (exitCode int)

	// Complete lists the whole words that could replace the last of words, which
	// is the one being typed and may be empty.
	Complete(caller Caller, words []string) []string
}

// Exit codes that do not come from a command.
const (
	ExitFailure     = 1
	ExitUsage       = 2   // the line could not be split into words
	ExitInterrupted = 130 // as a shell reports SIGINT
)
