package shell

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"lanai/admin/internal/wire"
	"lanai/sched/units"
)

// maxListed keeps Tab from pouring every job id down the screen.
const maxListed = 100

// onKey completes the word before the cursor on Tab, or lists the choices if
// they have nothing more in common.
func (e *editor) onKey(line string, pos int, key rune) (newLine string, newPos int, handled bool) {
	if key != '\t' {
		return "", 0, false
	}
	start := strings.LastIndexByte(line[:pos], ' ') + 1
	// An opening quote is not part of the word. One that the word needs is put back with it.
	typed := strings.TrimLeft(line[start:pos], `"'`)
	words, err := wire.SplitWords(line[:start])
	if err != nil {
		return "", 0, false
	}
	choices := e.choices(words, typed)
	if len(choices) == 0 {
		return "", 0, false
	}

	word := commonPrefix(choices[0], choices[len(choices)-1])
	if len(choices) == 1 {
		word = wire.QuoteWord(word)
		if !strings.HasSuffix(word, "=") && !strings.HasPrefix(line[pos:], " ") {
			word += " "
		}
	} else if word == typed || word != wire.QuoteWord(word) {
		_, _ = io.WriteString(e.terminal, columns(choices, e.width))
		return "", 0, false
	}
	newLine = line[:start] + word + line[pos:]
	return newLine, start + len(word), utf8.RuneCountInString(newLine) < maxPromptLine
}

// choices lists, in order, the words that typed could become.
func (e *editor) choices(before []string, typed string) []string {
	choices := slices.Clone(e.complete(append(before, typed)))
	if len(before) == 0 {
		choices = append(choices, "exit")
	}
	choices = slices.DeleteFunc(choices, func(word string) bool {
		return !strings.HasPrefix(word, typed) || units.Printable(word) != word
	})
	slices.Sort(choices)
	return slices.Compact(choices)
}

func commonPrefix(a, b string) string {
	for !strings.HasPrefix(b, a) {
		_, length := utf8.DecodeLastRuneInString(a)
		a = a[:len(a)-length]
	}
	return a
}

func columns(words []string, width int) string {
	listed := words[:min(len(words), maxListed)]
	cell := 0
	for _, word := range listed {
		cell = max(cell, utf8.RuneCountInString(word)+2)
	}
	var text strings.Builder
	for row := range slices.Chunk(listed, max(width/cell, 1)) {
		for _, word := range row[:len(row)-1] {
			fmt.Fprintf(&text, "%-*s", cell, word)
		}
		fmt.Fprintln(&text, row[len(row)-1])
	}
	if more := len(words) - len(listed); more > 0 {
		fmt.Fprintf(&text, "... and %d more\n", more)
	}
	return text.String()
}
