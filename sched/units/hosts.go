package units

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// MaxHosts is the most names that one host list may stand for.
const MaxHosts = 100_000

const maxHostLength = 255

var (
	hostItem     = regexp.MustCompile(`(?:[^,\s\[]|\[[^\]]*\]?)+`)
	hostPattern  = regexp.MustCompile(`^(?:[\w.*?-]|\[[\d, -]+\])+$`)
	rangePattern = regexp.MustCompile(`^(\d{1,9})(?:-(\d{1,9}))?$`)
)

// ExpandHosts turns a list such as "n[001-016,20],gpu1" into names, in order and
// each once. The wildcards * and ? are left in the names, for [path.Match].
func ExpandHosts(list string) ([]string, error) {
	var hosts []string
	seen, room := map[string]bool{}, MaxHosts
	for _, item := range hostItem.FindAllString(list, -1) {
		names, err := expandHost(item, room)
		if err != nil {
			return nil, err
		}
		room -= len(names)
		for _, name := range names {
			if !seen[name] {
				seen[name] = true
				hosts = append(hosts, name)
			}
		}
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf(`%.80q names no host; write it like "n001" or "n[001-016]"`, list)
	}
	return hosts, nil
}

var errTooManyHosts = fmt.Errorf("the list names more than %d hosts", MaxHosts)

func expandHost(item string, room int) ([]string, error) {
	if !hostPattern.MatchString(item) {
		return nil, fmt.Errorf(`%.80q is not a host or a range of hosts; write it like "n001" or "n[001-016]"`, item)
	}
	if room < 1 {
		return nil, errTooManyHosts
	}
	names := []string{""}
	for rest := item; rest != ""; {
		var text, ranges string
		text, rest, _ = strings.Cut(rest, "[")
		ranges, rest, _ = strings.Cut(rest, "]")
		numbers, err := expandRanges(ranges, room/len(names))
		if err != nil {
			return nil, err
		}
		if len(names[0])+len(text)+len(numbers[0]) > maxHostLength {
			return nil, fmt.Errorf("the host name %.80q is longer than %d characters", item, maxHostLength)
		}
		longer := make([]string, 0, len(names)*len(numbers))
		for _, name := range names {
			for _, number := range numbers {
				longer = append(longer, name+text+number)
			}
		}
		names = longer
	}
	return names, nil
}

func expandRanges(ranges string, room int) ([]string, error) {
	if ranges == "" {
		return []string{""}, nil
	}
	var numbers []string
	for part := range strings.SplitSeq(ranges, ",") {
		match := rangePattern.FindStringSubmatch(strings.TrimSpace(part))
		if match == nil {
			return nil, fmt.Errorf("[%.80s] is not a range; write it like [001-016] or [1,3,5-9]", ranges)
		}
		first, _ := strconv.Atoi(match[1]) // at most nine digits
		last := first
		if match[2] != "" {
			last, _ = strconv.Atoi(match[2])
		}
		if last < first {
			return nil, fmt.Errorf("the range %s runs backwards; write %s-%s", match[0], match[2], match[1])
		}
		if len(numbers)+last-first >= room {
			return nil, errTooManyHosts
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(match[1]), n))
		}
	}
	return numbers, nil
}

var (
	// A host's name is a prefix, its last number and a suffix.
	numberedHost      = regexp.MustCompile(`^(.*?)(\d{1,9})(\D*)$`)
	hostEndingInDigit = regexp.MustCompile(`^(.*?)(\d{1,9})()$`)
)

// A hostRange is hosts whose numbers count up by one. A name with no number is
// a range of its own, with only a prefix.
type hostRange struct{ prefix, first, last, suffix string }

func (r hostRange) numbers() string {
	if r.first == r.last {
		return r.first
	}
	return r.first + "-" + r.last
}

// with writes the range's prefix and suffix around a list of numbers.
func (r hostRange) with(numbers string) string {
	if strings.ContainsAny(numbers, "-,") {
		numbers = "[" + numbers + "]"
	}
	return r.prefix + numbers + r.suffix
}

// foldHosts gathers neighbours in the list into ranges.
func foldHosts(hosts []string, numbered *regexp.Regexp) (ranges []hostRange) {
	for len(hosts) > 0 {
		r, length := hostRange{prefix: hosts[0]}, 1
		if match := numbered.FindStringSubmatch(hosts[0]); match != nil {
			r = hostRange{match[1], match[2], match[2], match[3]}
			first, _ := strconv.Atoi(r.first) // at most nine digits
			for ; length < len(hosts); length++ {
				next := fmt.Sprintf("%0*d", len(r.first), first+length)
				if hosts[length] != r.prefix+next+r.suffix {
					break
				}
				r.last = next
			}
		}
		ranges, hosts = append(ranges, r), hosts[length:]
	}
	return ranges
}

// FormatHosts is the reverse of [ExpandHosts], as short as it can be without
// changing the order: n[001-004,007],gpu1.
func FormatHosts(hosts []string) string {
	var items []string
	for ranges := foldHosts(hosts, numberedHost); len(ranges) > 0; {
		head := ranges[0]
		numbers := []string{head.numbers()}
		for _, r := range ranges[1:] {
			if head.first == "" || r.first == "" || r.prefix != head.prefix || r.suffix != head.suffix {
				break
			}
			numbers = append(numbers, r.numbers())
		}
		items, ranges = append(items, head.with(strings.Join(numbers, ","))), ranges[len(numbers):]
	}
	return strings.Join(items, ",")
}

// HostRanges is like [FormatHosts], but gives each range an item of its own, so
// that the list may be split at any comma: n[001-004],n007,gpu1.
func HostRanges(hosts []string) string {
	var items []string
	for _, r := range foldHosts(hosts, hostEndingInDigit) {
		items = append(items, r.with(r.numbers()))
	}
	return strings.Join(items, ",")
}
