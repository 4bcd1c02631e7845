package accounting

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"lanai/sched"
)

// MaxLine is the longest record that is read. One for a million cores is about half as long.
const MaxLine = 32 << 20

const dayLayout = "20060102"

// Log is the folder in which pbs_server writes one file a day.
type Log struct {
	Dir  string
	Zone *time.Location   // the server's, until its records show better; nil for this machine's
	Now  func() time.Time // nil for time.Now
}

// Dir returns where the log is under Torque's home.
func Dir(home string) string { return filepath.Join(home, "server_priv", "accounting") }

// Position is a place in the log, which may be saved. The zero Position is its beginning.
type Position struct {
	Day    string     `json:"day"` // the file's name
	Offset int64      `json:"offset"`
	Since  sched.Time `json:"since,omitempty"` // earlier records are passed over

	// The file before Day is followed too, as the server returns to it if the clock is set back.
	PriorDay    string `json:"prior_day,omitempty"`
	PriorOffset int64  `json:"prior_offset,omitempty"`

	Clock Clock `json:"clock,omitzero"`
}

// At returns the position of the first record written at or after t.
func (l Log) At(t time.Time) Position {
	// The server may be in a zone where it is still the day before.
	return Position{Day: t.In(orLocal(l.Zone)).AddDate(0, 0, -1).Format(dayLayout), Since: sched.Time(t.Unix())}
}

// End returns the position after all that has been written.
func (l Log) End() (Position, error) {
	days, err := l.days("")
	var end Position
	for _, day := range days[max(len(days)-2, 0):] {
		info, err := os.Stat(filepath.Join(l.Dir, day))
		if err != nil {
			return Position{}, err
		}
		end = Position{Day: day, Offset: info.Size(), PriorDay: end.Day, PriorOffset: end.Offset}
	}
	return end, err
}

// day names the file of today, or of so many days later.
func (l Log) day(later int) string {
	now := time.Now
	if l.Now != nil {
		now = l.Now
	}
	return now().In(orLocal(l.Zone)).AddDate(0, 0, later).Format(dayLayout)
}

// days lists the files from that day on, in order. One from far in the future was
// written under a wrong clock, and following it would hide all that come before it.
func (l Log) days(from string) ([]string, error) {
	entries, err := os.ReadDir(l.Dir)
	var days []string
	tomorrow := l.day(1)
	for _, entry := range entries {
		if name := entry.Name(); name >= from && name <= tomorrow {
			if _, err := time.Parse(dayLayout, name); err == nil {
				days = append(days, name)
			}
		}
	}
	return days, err
}

// Read calls visit with each record from a position on, and returns the position
// after the last that visit took. A line still being written is left for next time.
func (l Log) Read(from Position, visit func(Record) error) (Position, error) {
	if from.Day > l.day(1) {
		from = Position{Day: l.day(0), Clock: from.Clock}
	}
	days, err := l.days(min(cmp.Or(from.PriorDay, from.Day), l.day(0)))
	for _, day := range days {
		offset := &from.Offset
		switch {
		case day > from.Day:
			from = Position{Day: day, Since: from.Since, PriorDay: from.Day, PriorOffset: from.Offset, Clock: from.Clock}
		case day < from.Day:
			if offset = &from.PriorOffset; day != from.PriorDay {
				from.PriorDay, from.PriorOffset = day, 0
			}
		}
		if err := l.readDay(day, offset, &from, visit); err != nil {
			return from, err
		}
	}
	return from, err
}

// readDay reads one file from offset, which is one of the two in at.
func (l Log) readDay(day string, offset *int64, at *Position, visit func(Record) error) error {
	file, err := os.Open(filepath.Join(l.Dir, day))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < *offset {
		*offset = 0 // someone has emptied it
	}
	decoder := Decoder{Zone: l.Zone, Clock: at.Clock}
	take := func(e Entry) error {
		if e.IsRecord && e.Time >= at.Since {
			if err := visit(e.Record); err != nil {
				return err
			}
			at.Since = 0 // from here on the order counts, even if the clock goes back
		}
		*offset, at.Clock = *offset+e.length, decoder.Clock
		return nil
	}
	lines := bufio.NewReader(io.NewSectionReader(file, *offset, info.Size()-*offset))
	for {
		line, length, err := readLine(lines)
		if errors.Is(err, io.EOF) {
			return decoder.Flush(take)
		}
		if err == nil {
			err = decoder.add(line, length, take)
		}
		if err != nil {
			return err
		}
	}
}

// readLine returns the next line and its length in the file. Of one longer than
// MaxLine, it returns a stand-in that is no record.
func readLine(r *bufio.Reader) (text string, length int64, err error) {
	var line []byte
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = r.ReadSlice('\n')
		if length += int64(len(piece)); length <= MaxLine {
			line = append(line, piece...)
		}
	}
	if length > MaxLine {
		return "...", length, err
	}
	return string(line), length, err
}

// Watch calls grew at once, and then whenever the log may have new records. It returns
// nil when ctx ends, and an error if the folder cannot be watched.
func (l Log) Watch(ctx context.Context, grew func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch %s: %w", l.Dir, err)
	}
	defer watcher.Close()
	if err := watcher.Add(l.Dir); err != nil {
		return fmt.Errorf("watch %s: %w", l.Dir, err)
	}
	// A network file system sends no events for what another host writes.
	poll := time.NewTicker(5 * time.Second)
	defer poll.Stop()
	for {
		grew()
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			if event.Name == l.Dir && event.Has(fsnotify.Remove|fsnotify.Rename) {
				return fmt.Errorf("watch %s: the folder has gone", l.Dir)
			}
		case err := <-watcher.Errors:
			// Lost events do no harm, as the caller reads all that is new.
			if !errors.Is(err, fsnotify.ErrEventOverflow) {
				return fmt.Errorf("watch %s: %w", l.Dir, err)
			}
		case <-poll.C:
		}
	}
}
