package admin

import (
	"os/exec"
	"testing"
)

func TestLoginOf(t *testing.T) {
	if _, err := exec.LookPath("getent"); err != nil {
		t.Skip("getent is not installed")
	}
	for uid, want := range map[uint32]string{0: "root", 4_000_000_123: ""} {
		if got, err := LoginOf(uid); got != want || err != nil {
			t.Errorf("uid %d: got %q, %v; want %q", uid, got, err, want)
		}
	}
}
