package units

import "testing"

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plain name, née 名前":        "plain name, née 名前",
		"a\x1b[2J\r\n\t\x7f":        "a?[2J????",
		"\u009b\u202e\u2028\u200bz": "????z",
		"\xff\xc3\U000e0041":        "???",
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
