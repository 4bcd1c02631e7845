package command

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"charm.land/lipgloss/v2"

	"lanai/sched"
	"lanai/sched/units"
)

// A printer is the only way from a command to its caller. Users choose the names of
// their jobs and accounts, so it cleans every line that it writes.
type printer struct {
	out   io.Writer
	zone  *time.Location
	color bool
	width int // of the terminal; 0 if there is none

	buf   []byte
	start int // of the line being built
	err   error

	// The last date written is kept, since neighbouring jobs mostly share one.
	lastTime sched.Time
	lastDate string
}

const printerBuffer = 64 << 10

// A tint is the parameter of an ANSI colour sequence.
type tint string

const (
	plain  tint = ""
	bold   tint = "1"
	red    tint = "31"
	green  tint = "32"
	yellow tint = "33"
)

func printableASCII(line []byte) bool {
	for _, c := range line {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return true
}

func (p *printer) endLine(t tint) {
	if line := p.buf[p.start:]; !printableASCII(line) {
		p.buf = append(p.buf[:p.start], units.Printable(string(line))...)
	}
	if p.color && t != plain {
		p.buf = fmt.Appendf(p.buf[:p.start], "\x1b[%sm%s\x1b[0m", t, string(p.buf[p.start:]))
	}
	p.buf = append(p.buf, '\n')
	if p.start = len(p.buf); p.start >= printerBuffer {
		_ = p.flush() // the last flush reports it
	}
}

func (p *printer) flush() error {
	if p.err == nil && len(p.buf) > 0 {
		_, p.err = p.out.Write(p.buf)
	}
	p.buf, p.start = p.buf[:0], 0
	return p.err
}

func (p *printer) line(format string, args ...any) { p.tinted(plain, format, args...) }

func (p *printer) tinted(t tint, format string, args ...any) {
	p.buf = fmt.Appendf(p.buf, format, args...)
	p.endLine(t)
}

func (p *printer) blank() { p.endLine(plain) }

// paragraph writes text after lead, breaking it between words to fit a terminal.
func (p *printer) paragraph(t tint, lead, text string) {
	const narrowest = 20
	text = units.Printable(text)
	if room := p.width - len(lead); room >= narrowest {
		text = lipgloss.Wrap(text, room, "")
	}
	for line := range strings.SplitSeq(text, "\n") {
		p.tinted(t, "%s%s", lead, line)
		lead = strings.Repeat(" ", len(lead))
	}
}

// lines writes text whose line breaks are the program's own.
func (p *printer) lines(indent, text string) {
	for line := range strings.Lines(text) {
		p.line("%s", strings.TrimRight(indent+line, " \n"))
	}
}

// row writes cells in columns of fixed widths.
func (p *printer) row(columns units.Columns, cells ...string) { p.tintedRow(plain, columns, cells...) }

func (p *printer) tintedRow(t tint, columns units.Columns, cells ...string) {
	p.buf = columns.AppendRow(p.buf, utf8.RuneCountInString, cells...)
	p.endLine(t)
}

// table writes rows in columns as wide as they need. A title that ends in ">"
// aligns its column right.
func (p *printer) table(titles []string, rows [][]string) {
	header := mapped(titles, func(title string) string { return strings.TrimSuffix(title, ">") })
	columns := units.FitColumns(append([][]string{header}, rows...), utf8.RuneCountInString)
	for i, title := range titles {
		if columns[i]++; !strings.HasSuffix(title, ">") {
			columns[i] = -columns[i]
		}
	}
	p.tintedRow(bold, columns, header...)
	for _, row := range rows {
		p.row(columns, row...)
	}
}

// date writes t as Maui does: Mon Jan  2 15:04:05.
func (p *printer) date(t sched.Time) string {
	if t != p.lastTime || p.lastDate == "" {
		p.lastTime, p.lastDate = t, time.Unix(int64(t), 0).In(p.zone).Format("Mon Jan _2 15:04:05")
	}
	return p.lastDate
}

// stamp writes t with its year.
func (p *printer) stamp(t sched.Time) string {
	return time.Unix(int64(t), 0).In(p.zone).Format(time.DateTime)
}

// json writes v, escaping the unsafe characters that JSON would let through.
func (p *printer) json(v result) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	for rest := text.Bytes(); ; {
		i := bytes.IndexFunc(rest, func(r rune) bool { return r > '~' && units.Unsafe(r) })
		if i < 0 {
			p.buf = append(p.buf, rest...)
			return p.flush()
		}
		r, size := utf8.DecodeRune(rest[i:])
		p.buf = append(p.buf, rest[:i]...)
		for _, unit := range utf16.AppendRune(nil, r) {
			p.buf = fmt.Appendf(p.buf, `\u%04x`, unit)
		}
		rest = rest[i+size:]
	}
}

// csv writes one record. A cell that a spreadsheet would run as a formula gets
// an apostrophe in front.
func (p *printer) csv(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = units.Printable(cell)
		if _, err := strconv.ParseFloat(cell, 64); err != nil && strings.IndexAny(strings.TrimSpace(safe[i]), "=+-@") == 0 {
			safe[i] = "'" + safe[i]
		}
	}
	var record strings.Builder
	_ = csv.NewWriter(&record).WriteAll([][]string{safe}) // a Builder never fails
	p.line("%s", strings.TrimSuffix(record.String(), "\n"))
}
