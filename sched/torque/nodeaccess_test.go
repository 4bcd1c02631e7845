package torque

import (
	"reflect"
	"testing"

	"lanai/sched"
)

func TestReadingANodesACL(t *testing.T) {
	for text, want := range map[string]*sched.ACL{
		"user==a:b":              {Users: []string{"a", "b"}},
		`"USER==a,b,group=chem"`: {Users: []string{"a", "b"}, Groups: []string{"chem"}},
		"a,b":                    {Users: []string{"a", "b"}},
		"user!=a":                nil,
	} {
		if got, ok := readACL(text); !reflect.DeepEqual(got, want) || ok != (want != nil) {
			t.Errorf("%s: %+v, %v", text, got, ok)
		}
	}
}

func TestReadingANodesTTL(t *testing.T) {
	for _, text := range []string{"1970-01-02T00:00:00Z", "1970-01-02T02:00:00+02", "1970-01-01T22:30:00-0130", "1970-01-02T01:00:00+01:00"} {
		if got, ok := readTTL(text); got != 86400 || !ok {
			t.Errorf("%s: %d, %v", text, got, ok)
		}
	}
}
