package top

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"lanai/sched"
	"lanai/sched/units"
)

// The terminal's own sixteen colours suit both light and dark backgrounds.
var (
	plain    = lipgloss.NewStyle()
	bold     = plain.Bold(true)
	faint    = plain.Faint(true)
	selected = plain.Reverse(true)
	good     = plain.Foreground(lipgloss.Green)
	accent   = plain.Foreground(lipgloss.Cyan)
	caution  = plain.Foreground(lipgloss.Yellow)
	bad      = bold.Foreground(lipgloss.Red)
)

// cut shortens a line to width, and marks that it has.
func cut(line string, width int) string { return ansi.Truncate(line, max(width, 0), "~") }

// left makes a line exactly width wide.
func left(line string, width int) string {
	line = cut(line, width)
	return line + strings.Repeat(" ", max(width-lipgloss.Width(line), 0))
}

// spread puts two texts at the ends of a line, leaving out the second if there is no room.
func spread(first, second string, width int) string {
	if room := width - lipgloss.Width(second); room > lipgloss.Width(first) {
		return left(first, room) + second
	}
	return first
}

// bar draws a meter. It is empty only if nothing is held, and full only if everything is.
func bar(c Count, width int, style lipgloss.Style) string {
	filled := scale(c, width)
	return faint.Render("[") + style.Render(strings.Repeat("|", filled)) + strings.Repeat(" ", width-filled) + faint.Render("]")
}

func scale(c Count, steps int) int {
	switch {
	case c.Held <= 0:
		return 0
	case c.Held >= c.Total:
		return steps
	}
	return min(max(int(c.Held*int64(steps)/c.Total), 1), steps-1)
}

func (c Count) String() string { return fmt.Sprintf("%d/%d", c.Held, c.Total) }

// brief writes a duration in its two largest units, or in one if the second is zero.
func brief(d sched.Duration) string {
	switch {
	case d < 0:
		return "over"
	case d >= sched.Endless/2:
		return "none"
	}
	text := d.Brief()
	if d >= sched.Minute && text[len(text)-3:len(text)-1] == "00" {
		return text[:len(text)-3]
	}
	return text
}

// A column of a table is as wide as its cells need, up to most.
type column struct {
	title string
	most  int
	right bool
}

// table draws a heading and rows. The last column takes the rest of the line.
func table(columns []column, rows [][]string, style func(row int) lipgloss.Style) []string {
	last := len(columns) - 1
	titles := make([]string, len(columns))
	for i, c := range columns {
		titles[i] = c.title
		for _, row := range rows {
			if row[i] = units.Printable(row[i]); i < last {
				row[i] = cut(row[i], max(c.most, len(c.title)))
			}
		}
	}
	widths := units.FitColumns(append([][]string{titles}, rows...), lipgloss.Width)
	for i, c := range columns {
		if !c.right {
			widths[i] = -widths[i]
		}
	}
	join := func(cells []string) string {
		cells[last] = " " + cells[last]
		return string(widths.AppendRow(nil, lipgloss.Width, cells...))
	}
	lines := []string{bold.Render(join(titles))}
	for i, row := range rows {
		lines = append(lines, style(i).Render(join(row)))
	}
	return lines
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
