package maui

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRequestsAreReadAsMauiReadThem(t *testing.T) {
	for line, packs := range map[string]bool{"": true, "JOBNODEMATCHPOLICY EXACTNODE": false, "JOBNODEMATCHPOLICY EXACTPROC": true} {
		path := filepath.Join(t.TempDir(), "maui.cfg")
		if err := os.WriteFile(path, []byte("ADMIN1 root\n"+line), 0o600); err != nil {
			t.Fatal(err)
		}
		r, err := Import(path, nil)
		if err != nil {
			t.Fatal(err)
		}
		if p := r.Config.RequestPolicy(); p.PackNodes != packs || !p.IgnoreUnknown {
			t.Errorf("%q gave %+v", line, p)
		}
	}
}
