package request

import (
	"slices"
	"strings"
)

// extensions reads KEY:value;KEY:value, in either case, and with = for the colon.
func (p *parser) extensions(text string) {
	if len(text) > MaxLength {
		p.read("x", "x=", text, nil)
		return
	}
	for item := range strings.SplitSeq(text, ";") {
		if item = strings.Trim(item, " \t\r\"'"); item == "" {
			continue
		}
		key, value := strings.TrimPrefix(item, "x="), ""
		if at := strings.IndexAny(key, ":=("); at >= 0 {
			key, value = key[:at], strings.Trim(key[at+1:], " \t\"'")
		}
		key = strings.ToLower(strings.TrimSpace(key))
		p.read(key, "x=", item, func(string) error {
			if slices.Contains([]string{"procs", "ncpus", "pmem", "arch", "opsys"}, key) {
				p.sizeUncounted = p.sizeUncounted || key == "procs" || key == "ncpus"
				return p.resource(key, value)
			}
			return p.keyword(key, value)
		})
	}
}
