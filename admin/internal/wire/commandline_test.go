package wire

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSplitWords(t *testing.T) {
	for line, want := range map[string][]string{
		" \t\r\n":                  nil,
		"showq  -r\n":              {"showq", "-r"},
		`a '' "" b`:                {"a", "", "", "b"},
		`a'b c'"d e"\ f`:           {"ab cd e f"},
		`"\"\d\\" '\d' \d`:         {`"\d\`, `\d`, "d"},
		"a#b # note":               {"a#b"},
		"# note\nshowq # more\n":   {"showq"},
		`n1|n2 '|' a\; $x * 12[3]`: {"n1|n2", "|", "a;", "$x", "*", "12[3]"},
	} {
		if got, err := SplitWords(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("splitWords(%q) = %q, %v; want %q", line, got, err, want)
		}
	}
	for line, want := range map[string]string{
		`a "b`:                     "not closed",
		`a b\`:                     "backslash",
		"showq | head":             "no shell",
		"canceljob 1 > 2":          "no shell",
		"canceljob 1; checkjob 2":  "semicolon",
		"canceljob 1\ncheckjob 2":  "one command at a time",
		"canceljob 1 #\ncheckjob2": "one command at a time",
	} {
		_, err := SplitWords(line)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error = %v, want one with %q", line, err, want)
		}
	}
}

func checkRoundTrip(t *testing.T, words []string) {
	t.Helper()
	if got, err := SplitWords(JoinWords(words)); err != nil || !slices.Equal(got, words) {
		t.Fatalf("%q came back as %q, %v", words, got, err)
	}
}

func TestJoinedWordsSplitBack(t *testing.T) {
	const alphabet = "ab '\"\\#;|&<>$`\n\r\t\x00\xff"
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		words := make([]string, random.IntN(4))
		for i := range words {
			for range random.IntN(5) {
				at := random.IntN(len(alphabet))
				words[i] += alphabet[at : at+1]
			}
		}
		checkRoundTrip(t, words)
	}
}

func FuzzSplitWords(f *testing.F) {
	f.Add(`setres -n "a b" 'c'\''d' e\ f # note`)
	f.Fuzz(func(t *testing.T, line string) {
		checkRoundTrip(t, []string{line})
		if words, err := SplitWords(line); err == nil {
			checkRoundTrip(t, words)
		}
	})
}
