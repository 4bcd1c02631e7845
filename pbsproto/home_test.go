package pbsproto

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheHomeInUseIsFound(t *testing.T) {
	for _, c := range []struct {
		files []string // oldest first
		want  string
	}{
		{nil, "spool"},
		{[]string{"lib/server_name"}, "lib"},
		{[]string{"lib/server_priv/server.lock", "spool/server_name"}, "lib"},
		{[]string{"spool/server_priv/server.lock", "lib/server_priv/server.lock"}, "lib"},
		{[]string{"lib/server_priv/server.lock", "spool/server_priv/server.lock", "lib/server_name"}, "spool"},
	} {
		t.Chdir(t.TempDir())
		for i, file := range c.files {
			at := time.Unix(int64(1e9+i), 0)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, nil, 0o644), os.Chtimes(file, at, at)); err != nil {
				t.Fatal(err)
			}
		}
		if got := homeInUse("spool", "lib"); got != c.want {
			t.Errorf("with %v: %s, want %s", c.files, got, c.want)
		}
	}
}
