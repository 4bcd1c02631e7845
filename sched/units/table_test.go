package units

import (
	"slices"
	"testing"
	"unicode/utf8"
)

func TestColumnsAlignAndNeverCut(t *testing.T) {
	widths := FitColumns([][]string{{"naïve"}, {"a", "123"}}, utf8.RuneCountInString)
	if !slices.Equal(widths, Columns{5, 3}) {
		t.Errorf("the widths are %v", widths)
	}
	for want, cells := range map[string][]string{"> é       1 x": {"é", "1", "x"}, "> too long 1234": {"too long", "1234", ""}} {
		if got := string(Columns{-5, 3, -4}.AppendRow([]byte("> "), utf8.RuneCountInString, cells...)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
