package command

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/units"
)

const timeForms = "HH:MM[:SS][_MO/DD[/YY]], 2027-06-20[T14:30], +DURATION, -DURATION or NOW"

var (
	mauiTime   = regexp.MustCompile(`^(?:(\d\d?)(?::(\d\d?)(?::(\d\d?))?)?)?(?:_(\d\d?)(?:/(\d\d?)(?:/(\d\d|\d{4}))?)?)?$`)
	isoLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
)

// parseTime reads a moment in Maui's spelling or in ISO 8601, on now's clock. A date
// with no year is next year's if it is long past, so that in December 01/05 is to come.
func parseTime(text string, now time.Time) (sched.Time, error) {
	return parseTimeFrom(text, now, time.Date(now.Year(), max(now.Month()-6, time.January), 1, 0, 0, 0, 0, time.UTC))
}

// parseTimeFrom is like parseTime, but takes a date with no year to be the first
// such date on or after firstDay.
func parseTimeFrom(text string, now, firstDay time.Time) (sched.Time, error) {
	text = strings.TrimSpace(text)
	switch {
	case strings.EqualFold(text, "now"):
		return sched.Time(now.Unix()), nil
	case strings.HasPrefix(text, "+"), strings.HasPrefix(text, "-"):
		d, err := units.ParseDuration(text[1:])
		if text[0] == '-' {
			d = -d
		}
		return d.After(sched.Time(now.Unix())), err
	case text != "" && mauiTime.MatchString(text):
		return parseMauiTime(text, now, firstDay)
	}
	for _, layout := range isoLayouts {
		iso := strings.Replace(text, " ", "T", 1)
		t, err := time.ParseInLocation(layout, iso, now.Location())
		if err != nil {
			continue
		}
		// For a time in the hour that summer time skips, Go silently gives another hour.
		if written, _ := time.Parse(layout, iso); layout != time.DateOnly && !strings.Contains(layout, "Z") && written.Hour() != t.Hour() {
			return 0, fmt.Errorf("%q is not a time that exists", text)
		}
		return sched.Time(t.Unix()), nil
	}
	return 0, fmt.Errorf("%.80q is not a time: write %s", text, timeForms)
}

// parseMauiTime takes missing parts from the present, with minutes and seconds 0.
func parseMauiTime(text string, now, firstDay time.Time) (sched.Time, error) {
	parts := mauiTime.FindStringSubmatch(text)
	part := func(i, otherwise int) int {
		n, _ := strconv.Atoi(cmp.Or(parts[i], strconv.Itoa(otherwise))) // the pattern admits only digits
		return n
	}
	hour, minute, second := part(1, now.Hour()), part(2, 0), part(3, 0)
	month, day, year := part(4, int(now.Month())), part(5, now.Day()), part(6, now.Year())
	switch {
	case year < 100:
		year += 2000
	case parts[6] == "" && parts[4] != "":
		if year = firstDay.Year(); cmp.Or(month-int(firstDay.Month()), day-firstDay.Day()) < 0 {
			year++
		}
	}
	t := time.Date(year, time.Month(month), day, hour, minute, second, 0, now.Location())
	midnight := hour == 24 && minute == 0 && second == 0
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if int(date.Month()) != month || date.Day() != day || !midnight && (t.Hour() != hour || t.Minute() != minute) {
		return 0, fmt.Errorf("%q is not a time that exists", text)
	}
	return sched.Time(t.Unix()), nil
}

// period reads the bounds of a report. It looks back: with no year, from is the latest
// such date, and to the first one after that.
func (r *request) period(from, to string) (w sched.Window, err error) {
	w.End = r.now + 1
	firstDay := r.clock().AddDate(-1, 0, 1)
	if from != "" {
		if w.Start, err = parseTimeFrom(from, r.clock(), firstDay); err != nil {
			return w, err
		}
		firstDay = time.Unix(int64(w.Start), 0).In(r.view.Policy.Zone)
	}
	if day, err := time.ParseInLocation(time.DateOnly, to, r.view.Policy.Zone); err == nil {
		w.End = sched.Time(day.AddDate(0, 0, 1).Unix())
	} else if to != "" {
		if w.End, err = parseTimeFrom(to, r.clock(), firstDay); err != nil {
			return w, err
		}
	}
	if w.End <= w.Start {
		return w, errors.New("the period ends before it begins")
	}
	return w, nil
}
