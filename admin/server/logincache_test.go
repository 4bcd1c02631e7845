package server

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

// When LDAP is down, getent answers just as it does for a uid that has no name.
func TestALoginOutlastsADirectoryThatDeniesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answer string
		l := loginCache{log: slog.New(slog.DiscardHandler), known: map[uint32]*login{}, lookup: func(uint32) (string, error) { return answer, nil }}
		for i, step := range []struct {
			after        time.Duration
			answer, want string
		}{
			{0, "alice", "alice"},
			{48 * time.Hour, "", "alice"},
			{3 * time.Hour, "", "alice"},
			{2 * time.Minute, "alice", "alice"},
			{2 * time.Hour, "", "alice"},
			{5 * time.Hour, "", ""},
			{2 * time.Minute, "bob", "bob"},
			{2 * time.Minute, "carol", "carol"},
		} {
			time.Sleep(step.after)
			if answer = step.answer; l.name(alice) != step.want {
				t.Errorf("step %d: got %q, want %q", i, l.name(alice), step.want)
			}
		}
	})
}
