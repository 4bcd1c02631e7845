package check

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./@:+-]+$`)

// quote makes one shell word of text.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// qmgr fills names into a qmgr command. It gives no command for a name that qmgr would take apart.
func qmgr(format string, names ...string) []string {
	for _, name := range names {
		if !plainWord.MatchString(name) {
			return nil
		}
		format = strings.Replace(format, "%s", name, 1)
	}
	return []string{"qmgr -c " + quote(format)}
}
