package conf

import (
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pelletier/go-toml/v2/unstable"

	"lanai/sched"
	"lanai/sched/units"
)

// maxNumber bounds counts and weights, so that no product of them overflows.
const maxNumber = 1_000_000_000_000

const off = "off"

func expected(what string, e *entry) error {
	return fmt.Errorf("expected %s, not %.80s", what, e)
}

// isNumeric allows strings too, since "8" for 8 can mean nothing else.
func (e *entry) isNumeric() bool {
	return e.kind == unstable.Integer || e.kind == unstable.Float || e.kind == unstable.String
}

func whole[N ~int | ~int64](least, most int64) valueType[N] {
	return valueType[N]{
		parse: func(e *entry) (N, error) {
			n, err := strconv.ParseInt(strings.ReplaceAll(e.text, "_", ""), 10, 64)
			if !e.isNumeric() || err != nil || n < least || n > most {
				return 0, expected("a whole number"+between(float64(least), float64(most)), e)
			}
			return N(n), nil
		},
		format: func(n N) string { return strconv.FormatInt(int64(n), 10) },
	}
}

func number(least, most float64) valueType[float64] {
	return valueType[float64]{
		parse: func(e *entry) (float64, error) {
			n, err := strconv.ParseFloat(strings.ReplaceAll(e.text, "_", ""), 64)
			if inRange := n >= least && n <= most; !e.isNumeric() || err != nil || !inRange {
				return 0, expected("a number"+between(least, most), e)
			}
			return n, nil
		},
		format: formatNumber,
	}
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func between(least, most float64) string {
	text := func(n float64) string { return strings.Replace(formatNumber(n), "1000000000000", "10^12", 1) }
	return " from " + text(least) + " to " + text(most)
}

var boolean = valueType[bool]{
	parse: func(e *entry) (bool, error) {
		if e.kind != unstable.Bool {
			return false, expected("true or false, without quotes", e)
		}
		return e.text == "true", nil
	},
	format: strconv.FormatBool,
}

// text makes a type of the strings that valid accepts.
func text(what string, valid func(string) bool) valueType[string] {
	return valueType[string]{
		parse: func(e *entry) (string, error) {
			if e.kind != unstable.String || strings.ContainsFunc(e.text, unicode.IsControl) || !valid(e.text) {
				return "", expected(what, e)
			}
			return e.text, nil
		},
		format: Quote,
	}
}

// orWord lets a word stand for the zero value.
func orWord[T comparable](word string, t valueType[T]) valueType[T] {
	var zero T
	return valueType[T]{
		parse: func(e *entry) (T, error) {
			if e.kind == unstable.String && (e.text == word || e.text == "") {
				return zero, nil
			}
			v, err := t.parse(e)
			if err != nil {
				err = fmt.Errorf("%w (%q is valid too)", err, word)
			}
			return v, err
		},
		format: func(v T) string {
			if v == zero {
				return Quote(word)
			}
			return t.format(v)
		},
	}
}

func choice[S ~string](options ...S) valueType[S] {
	quoted := make([]string, len(options))
	for i, option := range options {
		quoted[i] = Quote(string(option))
	}
	last := len(quoted) - 1
	what := strings.Join(quoted[:last], ", ") + " or " + quoted[last]
	return valueType[S]{
		parse: func(e *entry) (S, error) {
			if s := S(strings.ToLower(e.text)); slices.Contains(options, s) {
				return s, nil
			}
			return "", expected(what, e)
		},
		format: func(s S) string { return Quote(string(s)) },
	}
}

// listOf also takes a single value for a list of one.
func listOf[T any](t valueType[T]) valueType[[]T] {
	return valueType[[]T]{
		parse: func(e *entry) ([]T, error) {
			items := e.items
			if e.kind != unstable.Array {
				items = []*entry{e}
			}
			list := make([]T, len(items))
			for i, item := range items {
				var err error
				if list[i], err = t.parse(item); err != nil {
					return nil, err
				}
			}
			return list, nil
		},
		format: func(list []T) string {
			parts := make([]string, len(list))
			for i, v := range list {
				parts[i] = t.format(v)
			}
			return "[" + strings.Join(parts, ", ") + "]"
		},
	}
}

// ValidName reports whether s can name a credential, partition, property or
// resource. Patterns cannot: they would be taken literally, and match nothing.
func ValidName(s string) bool {
	return s != "" && len(s) <= 255 && !strings.ContainsFunc(s, func(r rune) bool {
		return units.Unsafe(r) || strings.ContainsRune(" ,:*?[]", r)
	})
}

func nameOrEveryone(s string) bool { return s == sched.Everyone || ValidName(s) }

func isPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

func isAddress(s string) bool {
	host, port, err := net.SplitHostPort(s)
	return err == nil && isPort(port) && (host == "" || hostName.MatchString(host) || net.ParseIP(host) != nil)
}

var (
	oneName  = text(`one name in quotes, without blanks, commas or wildcards`, ValidName)
	names    = listOf(text(`a list of names, like ["a", "b"]`, ValidName))
	everyone = listOf(text(`a list of names, like ["a", "b"], or ["*"] for all`, nameOrEveryone))
	filePath = text(`a full path in quotes, starting with "/"`, filepath.IsAbs)
	address  = orWord(off, text(`an address like ":2222" or "10.0.0.1:2222"`, isAddress))
	server   = text(`"host" or "host:port"`, func(s string) bool {
		return s == "" || hostName.MatchString(s) || isAddress(s) && s[0] != ':'
	})
	access = choice(sched.Shared, sched.SameUser, sched.Exclusive)
	count  = whole[int64](0, maxNumber)
	weight = number(-maxNumber, maxNumber)
	amount = number(0, maxNumber)
)

var ambiguousDuration = regexp.MustCompile(`^\s*\d+(:\d+)?\s*$`)

func duration(least, most sched.Duration) valueType[sched.Duration] {
	return valueType[sched.Duration]{
		parse: func(e *entry) (sched.Duration, error) {
			if e.text != "0" && ambiguousDuration.MatchString(e.text) || e.text == "" {
				return 0, expected(`a duration with its unit, like "90s", "90m", "2d" or "01:30:00"`, e)
			}
			d, err := units.ParseDuration(e.text)
			if err == nil && (d < least || d > most) {
				err = expected(fmt.Sprintf("a duration from %s to %s", units.FormatDuration(least), units.FormatDuration(most)), e)
			}
			return d, err
		},
		format: func(d sched.Duration) string { return Quote(units.FormatDuration(d)) },
	}
}

var size = valueType[sched.Bytes]{
	parse: func(e *entry) (sched.Bytes, error) {
		if e.text == "" {
			return 0, expected(`a size like "4gb"`, e)
		}
		return units.ParseSize(e.text)
	},
	format: func(b sched.Bytes) string { return Quote(b.String()) },
}

var timeZone = valueType[*time.Location]{
	parse: func(e *entry) (*time.Location, error) {
		if strings.EqualFold(e.text, "local") {
			return time.Local, nil
		}
		zone, err := time.LoadLocation(e.text)
		if err != nil || e.text == "" {
			return nil, expected(`"local" or a zone that this host knows, like "Europe/Oslo"`, e)
		}
		return zone, nil
	},
	format: func(zone *time.Location) string {
		if zone == time.Local {
			return Quote("local")
		}
		return Quote(zone.String())
	},
}
