package shell

import (
	"errors"
	"io"
	"strings"
	"testing"

	"lanai/admin"
)

func FuzzEditor(f *testing.F) {
	for _, seed := range []string{"echo a\r", "e\t n\t\t\x03", "\x1b[" + strings.Repeat("1", 300) + "\r", "é\x02\t\xc3\x1b\x1bO", "'a \t\x14\x17\r\x10"} {
		f.Add(seed, 7)
	}
	f.Fuzz(func(t *testing.T, typed string, width int) {
		screen := &Screen{}
		screen.Resize(admin.Size{Width: width, Height: 24})
		keyboard := newKeyboard(t.Context(), strings.NewReader(typed))
		editor := newEditor(io.Discard, func([]string) []string { return []string{"néa", "nèb", "a b", ""} })
		for range len(typed) + 1 {
			if _, err := editor.readCommand(keyboard, screen); errors.Is(err, io.EOF) {
				return
			}
		}
		t.Error("more lines than keys")
	})
}
