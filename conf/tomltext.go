package conf

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Quote writes s as a TOML string that is safe to print on a terminal.
func Quote(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case unicode.IsPrint(r):
			b.WriteRune(r)
		default:
			fmt.Fprintf(&b, `\U%08X`, r)
		}
	}
	return `"` + b.String() + `"`
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Key writes a dotted TOML key, with quotes where they are needed.
func Key(names ...string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		if parts[i] = name; !bareKey.MatchString(name) {
			parts[i] = Quote(name)
		}
	}
	return strings.Join(parts, ".")
}
