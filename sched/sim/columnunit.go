package sim

import "fmt"

// A column whose name gives no unit is read as seconds, but a spreadsheet may have saved
// days there. A doubt recognises such a column. No one cell shows it, so all are judged together.
type doubt struct {
	suspect func(cell string) bool
	part    float64 // the column is refused if at least this part of its cells is suspect
	advice  string
}

// doubts holds them by the column's name as written.
var doubts = map[string]*doubt{
	"submit": {mayBeDate, 1, "each submit time may be a date written as a number: name the column submit_day " +
		"for a spreadsheet's day numbers or submit_s for seconds, or write dates as in 2024-03-01"},
	"run": mayBeDays, "runtime": mayBeDays, "run_time": mayBeDays, "duration": mayBeDays, "walltime": mayBeDays,
}

var mayBeDays = &doubt{
	func(cell string) bool { n, _ := parseNumber(cell); return n > 0 && n < 1 }, 0.6,
	"most are under 1, as when a spreadsheet saves times as days: write them as HH:MM:SS, or name the column run_s or walltime_s for seconds",
}

// evidence counts the suspect cells of one column.
type evidence struct {
	*doubt
	cells, suspects int
	first           string // the first suspect cell, and its place
}

func (e *evidence) see(column, cell string, at place) {
	if cell == "" {
		return
	}
	if e.cells++; e.suspect(cell) {
		if e.suspects++; e.suspects == 1 {
			e.first = fmt.Sprintf("%s is %.40q at %s", column, cell, at)
		}
	}
}

func (e *evidence) verdict() error {
	if e.suspects > 0 && float64(e.suspects) >= e.part*float64(e.cells) {
		return fmt.Errorf("%s, and %s", e.first, e.advice)
	}
	return nil
}
