package shell

import (
	"strings"
	"testing"
)

func TestColumnsAreCapped(t *testing.T) {
	words := strings.Fields(strings.Repeat("1234 ", 100_000))
	want := strings.Repeat("1234  1234\n", maxListed/2) + "... and 99900 more\n"
	if got := columns(words, 13); got != want {
		t.Errorf("got %q", got)
	}
}
