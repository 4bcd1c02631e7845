package msub

import (
	"bytes"
	"regexp"
)

var (
	directive = regexp.MustCompile(`^\s*#(?:MSUB|MOAB|PBS)([ \t].*)`)
	// variablesOption is -E as a word of its own. A quoted value is matched too, so that it is passed over.
	variablesOption = regexp.MustCompile(`"[^"]*"|'[^']*'|[ \t]-E(?:[ \t]|$)`)
	moabVariable    = regexp.MustCompile(`\$\{?MOAB_\w+`)
)

// forQsub turns Moab's directives into qsub's. Like qsub it stops at the first command,
// so a script that writes other scripts keeps their text. No line changes its number.
func forQsub(script []byte) []byte {
	var out []byte
	read := 0
	for line := range bytes.Lines(script) {
		if text := bytes.TrimSpace(line); len(text) > 0 && text[0] != '#' && (read > 0 || text[0] != ':') {
			break
		}
		read += len(line)
		match := directive.FindSubmatch(line)
		if match == nil {
			out = append(out, line...)
			continue
		}
		options := variablesOption.ReplaceAllFunc(match[1], func(found []byte) []byte {
			if found[0] == '"' || found[0] == '\'' {
				return found
			}
			return []byte(" ")
		})
		if len(bytes.TrimSpace(options)) > 0 {
			out = append(append(out, "#PBS"...), options...)
		}
		out = append(out, '\n')
	}
	return append(out, script[read:]...)
}
