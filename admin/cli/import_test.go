package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/store"
)

func TestImport(t *testing.T) {
	home, stateDir := t.TempDir(), t.TempDir()
	for name, text := range map[string]string{
		"maui.cfg": "RESERVATIONDEPTH 3\nDEFERTIME 0\n",
		"maui.ck":  "NODE n1 1700000000 <node></node>\nRESERVATION m.0 1700000000 <res HostExp=\"ALL\" starttime=\"1700000000\" endtime=\"99000000000\"></res>\n",
	} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"import", filepath.Join(home, "maui.cfg"), "--state", home, "--state-dir", stateDir}
	var stdout, stderr strings.Builder
	if code := run(args, &stdout, &stderr); code != 0 || !strings.Contains(stderr.String(), "maui.cfg:2: not needed: DEFERTIME") {
		t.Fatalf("exit %d: %s", code, &stderr)
	}
	if !strings.Contains(stderr.String(), "lanai init --client") {
		t.Errorf("it does not mention login nodes: %s", &stderr)
	}
	if c, err := conf.Parse([]byte(stdout.String())); err != nil || c.Policy.Backfill.Depth != 3 {
		t.Errorf("%v in:\n%s", err, &stdout)
	}

	db, err := store.Open(stateDir)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if state, err := db.Load(t.Context()); err != nil || len(state.Reservations) != 1 {
		t.Errorf("state %+v, %v", state, err)
	}
	if code := run(args, &stdout, &stderr); code == 0 || !strings.Contains(stderr.String(), "stop lanai") {
		t.Errorf("beside a running lanai: exit %d: %s", code, &stderr)
	}
}

func TestImportingAgainDropsWhatMauiHasReleased(t *testing.T) {
	home, stateDir := t.TempDir(), t.TempDir()
	args := []string{"import", placeFile(t, home+"/maui.cfg", "RESERVATIONDEPTH 3\n"), "--state", home, "--state-dir", stateDir}
	checkpoint := func(names ...string) {
		text := "NODE n1 1700000000 <node></node>\n"
		for _, name := range names {
			text += "RESERVATION " + name + ` 1700000000 <res HostExp="ALL" starttime="1700000000" endtime="99000000000"></res>` + "\n"
		}
		placeFile(t, home+"/maui.ck", text)
	}
	held := func(add ...*sched.Reservation) (names string) {
		db, err := store.Open(stateDir)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		if err := db.Import("test", 0, nil, add); err != nil {
			t.Fatal(err)
		}
		state, err := db.Load(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range state.Reservations {
			names += r.Name + " "
		}
		return names
	}

	checkpoint("a.0", "b.0")
	invokeCLI(t, 0, args...)
	held(&sched.Reservation{Name: "own.0", Creator: "root"})
	checkpoint("b.0")
	if _, report := invokeCLI(t, 0, args...); held() != "b.0 own.0 " || !strings.Contains(report, "a.0: removed") {
		t.Errorf("lanai has %s after:\n%s", held(), report)
	}
}
