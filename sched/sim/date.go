package sim

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"lanai/sched"
)

// unixTimes is where submit times are taken to be Unix times: September 2001.
const unixTimes sched.Time = 1_000_000_000

// The forms of a date that leave no doubt which part is the month, and those of a
// time of day and its zone. Commas are taken out first.
var (
	dayLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2-Jan-2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		"Mon Jan 2 2006", "Mon 2 Jan 2006", "Monday January 2 2006", "Monday 2 January 2006",
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07", "UTC", "GMT"}

	clockInDate = regexp.MustCompile(`[T ](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?(?: ?(?:Z|UTC|GMT|[+-][\d:]+))?)`)
	yearLast    = regexp.MustCompile(`^\d\d?[/-]\d\d?[/-]\d\d(\d\d)?$`)
)

// parseDate reads a date, with or without a time of day. Without a zone it is UTC.
func parseDate(text string) (sched.Time, error) {
	day, clock := strings.ToUpper(strings.ReplaceAll(text, ",", " ")), "00:00:00"
	if at := clockInDate.FindStringSubmatchIndex(day); at != nil {
		day, clock = day[:at[0]]+day[at[1]:], strings.ReplaceAll(day[at[2]:at[3]], " ", "")
	}
	day = strings.Join(strings.Fields(day), " ")
	date, isDate := parseAsAny(day, dayLayouts, "")
	for _, zone := range zoneLayouts {
		if t, isClock := parseAsAny(clock, clockLayouts, zone); isDate && isClock {
			t = time.Date(date.Year(), date.Month(), date.Day(), t.Hour(), t.Minute(), t.Second(), 0, t.Location())
			if at := sched.Time(t.Unix()); at >= unixTimes && at < latest {
				return at, nil
			}
		}
	}
	if yearLast.MatchString(day) {
		return 0, errors.New("the day or the month may come first: write a date as in 2024-03-01 14:30:00")
	}
	return 0, errors.New("write a date after 2001 as in 2024-03-01 14:30:00, with any zone as in +01:00, or give seconds")
}

func parseAsAny(text string, layouts []string, suffix string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout+suffix, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// Spreadsheets keep a date as a number of days, with the time of day as its fraction.
const (
	dayOfUnixEpoch = 25569
	dayOf2050      = 54789
)

// parseDayNumber reads a spreadsheet's date, such as 45352.6.
func parseDayNumber(text string) (sched.Time, error) {
	days, isNumber := parseNumber(text)
	seconds := (days-dayOfUnixEpoch)*float64(sched.Day) + 0.5
	if !isNumber || seconds < float64(unixTimes) || seconds >= float64(latest) {
		return 0, errors.New("expected a spreadsheet's day number after 2001, such as 45352.6")
	}
	return sched.Time(seconds), nil
}

// mayBeDate reports whether a number could be a date, as 45352.6 and 20240301 are.
func mayBeDate(text string) bool {
	if days, _ := parseNumber(text); days < dayOf2050 {
		_, err := parseDayNumber(text)
		return err == nil
	}
	_, err := time.Parse("20060102", text)
	return err == nil && strings.HasPrefix(text, "20")
}
