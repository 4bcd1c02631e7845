package units

import "strconv"

// Count reads as "1 job" or "2 jobs".
func Count[N ~int | ~int64](n N, noun string) string {
	return strconv.FormatInt(int64(n), 10) + " " + Plural(n, noun)
}

// Plural returns the form of a regular noun that goes with n.
func Plural[N ~int | ~int64](n N, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// Ratio returns part over total, or 0 if total is 0.
func Ratio[N ~int | ~int64 | ~float64](part, total N) float64 {
	if total == 0 {
		return 0
	}
	return float64(part) / float64(total)
}

// Percent is [Ratio] times 100.
func Percent[N ~int | ~int64 | ~float64](part, total N) float64 { return 100 * Ratio(part, total) }
