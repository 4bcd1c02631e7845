package shell

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestKeysTypedAsTopClosesReachThePrompt(t *testing.T) {
	for typed, want := range map[string][2]string{"qshowq\r": {"q", "showq\r"}, "jjq": {"jjq", ""}} {
		synctest.Test(t, func(t *testing.T) {
			keyboard := newKeyboard(t.Context(), strings.NewReader(typed))
			top := keyboard.lend(func() {})
			time.AfterFunc(closingPause/2, top.giveBack)
			taken, _ := io.ReadAll(top)
			rest, _ := io.ReadAll(keyboard.lend(nil))
			if got := [2]string{string(taken), string(rest)}; got != want {
				t.Errorf("top and the prompt got %q, want %q", got, want)
			}
		})
	}
}

func TestCommandThatStaysOpenGetsEveryKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		top := newKeyboard(t.Context(), strings.NewReader("quiq")).lend(func() {})
		if got, _ := io.ReadAll(top); string(got) != "quiq" {
			t.Errorf("got %q", got)
		}
	})
}
