package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"lanai/admin"
	"lanai/admin/internal/wire"
)

const (
	promptText = "lanai> "

	// maxPromptLine is where x/term silently stops taking characters.
	maxPromptLine = 4096
)

var errLineTooLong = fmt.Errorf("the prompt takes fewer than %d characters: give this command as arguments or on standard input", maxPromptLine)

// prompt reads and runs commands until the caller leaves.
func (s *Session) prompt(ctx context.Context) (exitCode int) {
	s.Stderr = s.Stdout // on two streams, an error could arrive after the next prompt
	if greeting := strings.TrimRight(s.Greeting, "\n"); greeting != "" {
		_, _ = fmt.Fprintln(s.Stdout, greeting)
	}
	editor := newEditor(s.Stdout, func(words []string) (candidates []string) {
		if caller, ok := s.admit(ctx); ok {
			Survive(s.Log, func() { candidates = s.Commands.Complete(caller, words) })
		}
		return candidates
	})
	for ctx.Err() == nil {
		args, err := editor.readCommand(s.keyboard, s.Screen)
		switch {
		case errors.Is(err, io.EOF):
			_, _ = fmt.Fprintln(s.Stdout)
			return 0
		case err != nil:
			s.complain(err)
		case len(args) == 0:
		case isExit(args):
			return s.exitStatus(args, 0)
		case s.run(ctx, args, nil) == admin.ExitInterrupted:
			_, _ = fmt.Fprintln(s.Stdout, "^C")
		}
	}
	return admin.ExitFailure
}

// editor is x/term's line editor, with completion and a shell's Ctrl-C.
type editor struct {
	terminal *term.Terminal
	complete func(words []string) []string

	keys      io.Reader
	width     int
	lastKey   string
	abandoned bool // by Ctrl-C
}

func newEditor(out io.Writer, complete func(words []string) []string) *editor {
	e := &editor{complete: complete}
	e.terminal = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e, out}, promptText)
	e.terminal.History = &history{e.terminal.History, e}
	e.terminal.AutoCompleteCallback = e.onKey
	return e
}

func (e *editor) readCommand(keyboard *keyboard, screen *Screen) ([]string, error) {
	keys := keyboard.lend(nil)
	defer keys.giveBack()
	size, resized, unwatch := screen.watch()
	defer unwatch()
	e.keys, e.width, e.abandoned = keys, size.Width, false

	// SetSize fails only when output does, which ends the session anyway.
	_ = e.terminal.SetSize(size.Width, size.Height)
	go func() {
		for size := range resized {
			_ = e.terminal.SetSize(size.Width, size.Height)
		}
	}()

	line, err := e.terminal.ReadLine()
	switch {
	case err != nil:
		return nil, io.EOF
	case e.abandoned:
		return nil, nil
	case utf8.RuneCountInString(line) >= maxPromptLine:
		return nil, errLineTooLong
	}
	return wire.SplitWords(line)
}

// editingKeys maps the escape sequences of common terminals to those that x/term knows.
var editingKeys = map[string]string{
	"\x1b[A": "\x10", "\x1bOA": "\x10", // up
	"\x1b[B": "\x0e", "\x1bOB": "\x0e", // down
	"\x1b[C": "\x06", "\x1bOC": "\x06", // right
	"\x1b[D": "\x02", "\x1bOD": "\x02", // left
	"\x1b[H": "\x01", "\x1bOH": "\x01", "\x1b[1~": "\x01", "\x1b[7~": "\x01", // home
	"\x1b[F": "\x05", "\x1bOF": "\x05", "\x1b[4~": "\x05", "\x1b[8~": "\x05", // end
	"\x1b[1;3C": "\x1b[1;3C", "\x1b[1;5C": "\x1b[1;3C", "\x1bf": "\x1b[1;3C", // word right
	"\x1b[1;3D": "\x1b[1;3D", "\x1b[1;5D": "\x1b[1;3D", "\x1bb": "\x1b[1;3D", // word left
	"\x1b[3~": "\x1b[3~", // delete
}

// Read gives x/term the next key, in a form that it handles well.
func (e *editor) Read(p []byte) (int, error) {
	n, err := e.keys.Read(p)
	if err != nil {
		return 0, err
	}
	key, previous := string(p[:n]), e.lastKey
	e.lastKey = key
	switch first, _ := utf8.DecodeRuneInString(key); {
	case first == keyCtrlC: // x/term would take it for the end of input
		e.abandoned = true
		key = "\x05^C\r"
	case first == keyEscape:
		key = editingKeys[key]
	case first == utf8.RuneError, key == "\n" && previous == "\r":
		key = ""
	}
	return copy(p, key), nil
}

// history leaves out blank, abandoned and repeated lines.
type history struct {
	term.History
	editor *editor
}

func (h *history) Add(line string) {
	repeated := h.Len() > 0 && h.At(0) == line
	if !repeated && !h.editor.abandoned && strings.TrimSpace(line) != "" {
		h.History.Add(line)
	}
}
