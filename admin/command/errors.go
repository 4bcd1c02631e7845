package command

import (
	"fmt"

	"github.com/agnivade/levenshtein"

	"lanai/conf"
)

// A usageError is a fault in how the command was typed.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A hint is advice that follows an error.
type hint string

func (h hint) Error() string { return string(h) }

// printError writes one line for each error that err joins.
func (r *request) printError(p *printer, err error) {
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

// nearest returns the candidate that name is most likely a slip for, or "".
func nearest(name string, candidates []string) string {
	const longest = 64
	if len(candidates) == 0 || len(name) > longest {
		return ""
	}
	if best := conf.Nearest(name, candidates); levenshtein.ComputeDistance(name, best) <= min(len(name)/3, 2) {
		return best
	}
	return ""
}

// notFound says that there is no such thing, and names what was probably meant.
func notFound(kind, name string, known []string) error {
	if best := nearest(name, known); best != "" {
		return fmt.Errorf("no %s %.80q; did you mean %s?", kind, name, best)
	}
	return fmt.Errorf("no %s %.80q", kind, name)
}
