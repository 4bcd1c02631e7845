package units

import (
	"io"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Unsafe reports whether a character could move the cursor, start an escape
// sequence, or hide or reorder the text around it. A byte that is not UTF-8 is unsafe too.
func Unsafe(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

// Printable returns text with a question mark for each unsafe character. Users
// choose the names of their jobs and accounts, so whatever goes to a terminal,
// a log or a metric passes through it.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if Unsafe(r) {
			return '?'
		}
		return r
	}, text)
}

// WithoutBOM reads text that may begin with a byte-order mark, as Windows editors
// write it. It drops the mark, and turns UTF-16 into UTF-8.
func WithoutBOM(text io.Reader) io.Reader {
	return transform.NewReader(text, textunicode.BOMOverride(transform.Nop))
}
