package sim

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"lanai/sched"
	"lanai/sched/units"
)

// parseNumber reads a number that is not negative.
func parseNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && n >= 0 && !math.IsInf(n, 0)
}

// mayBeThousands matches what is a fraction in one country and a whole number in another.
var mayBeThousands = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)

// parseCount takes 8.0 and 8E+00 for 8, as programs write it, but not 8.000.
func parseCount(text string) (int64, error) {
	n, isNumber := parseNumber(text)
	if !isNumber || n != math.Trunc(n) || n > sched.MaxTaskCount || mayBeThousands.MatchString(text) {
		return 0, fmt.Errorf("expected a whole number from 0 to %d, in digits alone", sched.MaxTaskCount)
	}
	return int64(n), nil
}

func parseMemory(text string) (sched.Bytes, error) {
	if n, bare := parseNumber(text); bare {
		if n == 0 {
			return 0, nil
		}
		return 0, errors.New("give the unit, as in 16gb")
	}
	size, err := units.ParseSize(text)
	if err == nil && size > 64*sched.TB {
		return 0, errors.New("it is more than 64tb")
	}
	return size, err
}

// parseSeconds reads a number of units, of which perSecond make a second.
func parseSeconds(text string, perSecond float64) (float64, error) {
	n, isNumber := parseNumber(text)
	if !isNumber {
		return 0, errors.New("expected a number that is not negative, with a point for decimals and nothing between thousands")
	}
	if n /= perSecond; n >= float64(latest) {
		return 0, errors.New("it is more than 270 years: is it in the column's unit?")
	}
	return n, nil
}

// parseSpan reads seconds, 90m or 01:30:00, and rounds up.
func parseSpan(text string) (sched.Duration, error) {
	switch {
	case strings.Count(text, ":") == 1:
		return 0, errors.New("that may be hours and minutes or minutes and seconds: write HH:MM:SS")
	case strings.ContainsAny(text, ":smhd"):
		return units.ParseDuration(text)
	}
	seconds, err := parseSeconds(text, 1)
	return sched.Duration(math.Ceil(seconds)), err
}
