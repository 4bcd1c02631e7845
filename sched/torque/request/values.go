package request

import (
	"fmt"
	"strconv"
	"strings"

	"lanai/sched"
	"lanai/sched/units"
)

// ParseSize reads a size as Torque writes it: a whole number of bytes (b) or of eight-byte
// words (w), with k, m, g, t or p in front for powers of 1024. That is not the grammar of
// [units.ParseSize], which reads lanai's own settings.
func ParseSize(text string) (sched.Bytes, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	digits := strings.TrimRight(lower, "kmgtpbw")
	suffix, shift := lower[len(digits):], 0
	if suffix != "" {
		if power := strings.IndexByte("kmgtp", suffix[0]); power >= 0 {
			suffix, shift = suffix[1:], 10*(power+1)
		}
	}
	if suffix == "w" {
		shift += 3
	}
	if !isNumber(digits) || suffix != "" && suffix != "b" && suffix != "w" {
		return 0, fmt.Errorf("%s is not a size such as 512mb or 4gb", quote(text))
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n > int64(sched.MaxJobSize)>>shift {
		return 0, fmt.Errorf("%s is more than the limit of %s", quote(text), sched.MaxJobSize)
	}
	return sched.Bytes(n << shift), nil
}

// ParseDuration reads [[[DD:]HH:]MM:]SS, dropping any fraction of a second. Anything
// longer than sched.Endless is that. Two fields are minutes and seconds here, and hours
// and minutes in [units.ParseDuration].
func ParseDuration(text string) (sched.Duration, error) {
	whole, fraction, hasFraction := strings.Cut(strings.TrimSpace(text), ".")
	fieldUnits := []sched.Duration{sched.Second, sched.Minute, sched.Hour, sched.Day}
	fields := strings.SplitN(whole, ":", len(fieldUnits))
	var total sched.Duration
	for i, field := range fields {
		if !isNumber(field) || hasFraction && !isNumber(fraction) {
			return 0, fmt.Errorf("%s is not a time such as 4:00:00", quote(text))
		}
		n, _ := strconv.ParseInt(field, 10, 64) // the largest value, if it is out of range
		total += min(sched.Duration(n), sched.Endless) * fieldUnits[len(fields)-1-i]
	}
	return min(total, sched.Endless), nil
}

func parseCount(text string, least, most int64) (int64, error) {
	if !isNumber(text) {
		return 0, fmt.Errorf("%s is not a whole number", quote(text))
	}
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil || n > most:
		return 0, fmt.Errorf("%s is more than the limit of %d", quote(text), most)
	case n < least:
		return 0, fmt.Errorf("the count must be at least %d", least)
	}
	return n, nil
}

func isNumber(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
}

// isName reports whether text can name a host, a property or a resource.
func isName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && c != '-' && c != '_' && c != '.'
	})
}

func quote(text string) string { return strconv.Quote(clip(text)) }

// clip keeps a user's text short and printable in a message.
func clip(text string) string {
	const most = 80
	if len(text) > most {
		text = text[:most] + "..."
	}
	return units.Printable(text)
}
