package client

import "testing"

func TestRemoteAddress(t *testing.T) {
	for want, remote := range map[string]Remote{
		"head:2222":      {Host: "head"},
		"head:2200":      {Host: "admin@head:2200"},
		"head:2201":      {Host: "head:2200", Port: 2201},
		"[fd00::1]:2222": {Host: "fd00::1"},
		"[fd00::2]:2222": {Host: "[fd00::2]"},
	} {
		if got := remote.address(); got != want {
			t.Errorf("%+v: got %s, want %s", remote, got, want)
		}
	}
}
