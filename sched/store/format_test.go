package store

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lanai/sched"
)

// contents is all that a store gives back.
type contents struct {
	State    *State
	Finished []*Run
	Audit    []Entry
	Idle     []IdleGPUs
	Usage    []CredentialTotals
	Windows  []sched.Usage
}

func contentsOf(t *testing.T, s *Store) (c contents) {
	t.Helper()
	var err error
	c.State, err = s.Load(t.Context())
	must(t, err)
	c.Finished, err = s.Finished(t.Context(), "1.head")
	must(t, err)
	c.Audit, err = s.Audit(t.Context(), 0, 100)
	must(t, err)
	c.Idle, err = s.IdleGPUs(t.Context(), 0)
	must(t, err)
	c.Usage, _, err = s.Usage(t.Context(), sched.User, always, midnight+7200)
	must(t, err)
	ledger, err := s.Ledger(t.Context(), sched.FairsharePolicy{Window: sched.Day, Windows: 2}, midnight+7200)
	must(t, err)
	c.Windows = ledger.Totals(midnight + 7200)
	return c
}

// Each format has a dump with every field set, and what it holds. Neither is ever
// edited, so a renamed field fails here until a migration carries it over.
func TestEveryFormatOpensWhole(t *testing.T) {
	for version := 1; version <= len(migrations); version++ {
		dir, name := t.TempDir(), fmt.Sprint("testdata/format", version)
		dump, err := os.ReadFile(name + ".sql")
		must(t, err)
		db, err := connect(filepath.Join(dir, FileName), "")
		must(t, err)
		_, err = db.Exec(string(dump))
		must(t, err)
		must(t, db.Close())

		expected, err := os.Open(name + ".json")
		must(t, err)
		defer expected.Close()
		decoder := json.NewDecoder(expected)
		decoder.DisallowUnknownFields()
		var want contents
		must(t, decoder.Decode(&want))
		s := open(t, dir)
		got := contentsOf(t, s)
		if version > 1 { // the first dump does not list these
			members, _, err := s.Usage(t.Context(), sched.UserInGroup, always, midnight+7200)
			must(t, err)
			got.Usage = append(got.Usage, members...)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("format %d (-stored +read):\n%s", version, diff)
		}
	}
}

// A field that no dump sets could be renamed unnoticed, and every site would lose it.
func TestTheLatestDumpSetsEveryField(t *testing.T) {
	text, err := os.ReadFile(fmt.Sprint("testdata/format", len(migrations), ".json"))
	must(t, err)
	var dumped contents
	must(t, json.Unmarshal(text, &dumped))
	isSet := map[string]bool{}
	noteFields(reflect.ValueOf(dumped), isSet)
	for _, field := range slices.Sorted(maps.Keys(isSet)) {
		if !isSet[field] {
			t.Errorf("%s is stored, and is set nowhere in the dump", field)
		}
	}
}

// noteFields enters each stored field that can be reached from a value, and whether it is set anywhere.
func noteFields(v reflect.Value, isSet map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), isSet)
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			noteFields(element, isSet)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && field.Tag.Get("json") != "-" {
				name := v.Type().String() + "." + field.Name
				isSet[name] = isSet[name] || !v.Field(i).IsZero()
				noteFields(v.Field(i), isSet)
			}
		}
	default:
	}
}
