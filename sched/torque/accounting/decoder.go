package accounting

import (
	"slices"
	"strings"
	"time"
)

// mostLines is how many lines one record is followed over.
const mostLines = 64

// Decoder turns the lines of a log into records. It puts back together a record that
// newlines in a user's text have broken, so that the lines between are not taken for
// records, and it corrects the times for the server's zone. The zero value is ready.
type Decoder struct {
	Zone  *time.Location // the server's, until its records show better; nil for this machine's
	Clock Clock

	ahead []parsedLine
	bytes int
}

// Entry is a record, or a line that is none.
type Entry struct {
	Record
	IsRecord bool
	Lines    int // how many it takes up

	length int64
	blank  bool
}

type parsedLine struct {
	Entry
	text   string
	fields runFields
}

// Add takes the next line. Entries go to take some lines later, or at Flush.
func (d *Decoder) Add(line string, take func(Entry) error) error {
	return d.add(line, int64(len(line)), take)
}

func (d *Decoder) add(text string, length int64, take func(Entry) error) error {
	line := parsedLine{text: strings.TrimRight(text, "\r\n")}
	record, err := ParseLine(text, time.UTC)
	line.Entry = Entry{Record: record, IsRecord: err == nil, Lines: 1, length: length, blank: strings.TrimSpace(text) == ""}
	if line.describesRun() {
		line.fields = readFields(line.Fields)
		line.Irregular = line.fields.repeats
	}
	d.ahead, d.bytes = append(d.ahead, line), d.bytes+len(line.text)
	for len(d.ahead) > mostLines || d.bytes > MaxLine {
		if err := take(d.next()); err != nil {
			return err
		}
	}
	return nil
}

// Flush gives take all that is left. A file's last record ends with the file.
func (d *Decoder) Flush(take func(Entry) error) error {
	for len(d.ahead) > 0 {
		if err := take(d.next()); err != nil {
			return err
		}
	}
	return nil
}

func (l *parsedLine) describesRun() bool { return l.Kind == Started || l.Kind == Ended }

func (d *Decoder) next() Entry {
	first := d.ahead[0]
	lines := d.ahead[:1+first.continuation(d.ahead[1:])]
	d.ahead = d.ahead[len(lines):]
	texts := []string{first.Fields}
	d.bytes -= len(first.text)
	for _, line := range lines[1:] {
		texts, first.length = append(texts, line.text), first.length+line.length
		d.bytes -= len(line.text)
	}
	if len(lines) > 1 {
		first.Fields, first.Lines, first.Irregular = strings.Join(texts, "\n"), len(lines), true
		first.fields = readFields(first.Fields)
	}
	if first.IsRecord {
		d.setTime(&first)
	}
	return first.Entry
}

// continuation returns how many of the following lines belong to this one's record.
func (l *parsedLine) continuation(following []parsedLine) int {
	if !l.describesRun() {
		return 0
	}
	// The line on which a broken record ends is no record itself, or else has
	// the true fields after made-up ones.
	endsWith := func(field string) int {
		return 1 + slices.IndexFunc(following, func(next parsedLine) bool {
			return (!next.IsRecord || next.Irregular || !next.describesRun()) && strings.Contains(next.text, field)
		})
	}
	switch {
	case len(l.fields.facts) == 0 && !strings.Contains(l.Fields, " owner="):
		return endsWith(" owner=" + l.fields.user + "@")
	case l.Kind == Ended && l.fields.end == 0:
		return endsWith(" Exit_status=")
	}
	// The record looks whole, but loose text after it may still hold its last fields.
	lines := 0
	for i, next := range following {
		if next.IsRecord {
			break
		}
		if strings.Contains(next.text, " Resource_List.") || strings.Contains(next.text, " Exit_status=") {
			lines = i + 1
		}
	}
	return lines
}

func (d *Decoder) setTime(l *parsedLine) {
	event := l.fields.end
	if l.Kind == Started && len(l.fields.facts) > 0 {
		event = l.fields.facts[0].start
	}
	// A user's text may have a say in an irregular record, so it is only a last resort.
	if (!l.Irregular || d.Clock.Learnt == 0) && d.Clock.learn(l.Time, event) {
		l.Time = (-d.Clock.Offset).After(l.Time)
	} else {
		l.Time = d.Clock.resolve(l.Time, orLocal(d.Zone))
	}
}
