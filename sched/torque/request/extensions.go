package request

import "strings"

// extensions reads KEY:value;KEY:value, in either case, and with = for the colon.
func (p *parser) extensions(text string) {
	if len(text) > MaxLength {
		p.read("x=", text, nil)
		return
	}
	for item := range strings.SplitSeq(text, ";") {
		if item = strings.Trim(item, " \t\r\"'"); item == "" {
			continue
		}
		p.read("x=", item, func(item string) error {
			key, value := strings.TrimPrefix(item, "x="), ""
			if at := strings.IndexAny(key, ":="); at >= 0 {
				key, value = key[:at], strings.TrimSpace(key[at+1:])
			}
			return p.keyword(strings.ToLower(strings.TrimSpace(key)), value)
		})
	}
}
