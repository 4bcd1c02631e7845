package units

import "bytes"

// Columns gives the width of each column of a table. A column with a negative
// width is aligned left, and any other right.
type Columns []int

// A Measure returns how many character cells a text takes.
type Measure func(text string) int

// FitColumns returns the width of the widest cell in each column.
func FitColumns(rows [][]string, measure Measure) (widths Columns) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], measure(cell))
		}
	}
	return widths
}

// AppendRow adds a row to buf, with no spaces at its end. A cell that is too wide
// is never cut, and one space always parts two cells.
func (c Columns) AppendRow(buf []byte, measure Measure, cells ...string) []byte {
	start := len(buf)
	pad := func(n int) {
		for range n {
			buf = append(buf, ' ')
		}
	}
	for i, cell := range cells {
		if i > 0 {
			pad(1)
		}
		size := measure(cell)
		pad(c[i] - size)
		buf = append(buf, cell...)
		pad(-c[i] - size)
	}
	return buf[:start+len(bytes.TrimRight(buf[start:], " "))]
}
