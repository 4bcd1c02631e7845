package units

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]Duration{
		"90m": 5400, "2d": 172800, "1w": 604800, "1h 30m": 5400, "1.5H": 5400, "01:30:00": 5400,
		"1:00:00:01": 86401, "168:00:00": 604800, "45": 45, "10:00": 36000, "INFINITY": Endless,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1h", "5ms", "1:2:3:4:5", "h", "1h30", "1e3", strings.Repeat("9", 400)} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]Bytes{"0": 0, "10b": 10, "512mb": 512 << 20, "4 GB": 4 << 30, "1.5TiB": 1536 << 30, "2g": 2 << 30} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "4", "-1gb", "4xb", "99999pb"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func TestExpandHosts(t *testing.T) {
	for list, want := range map[string]string{
		"n[008-010]":         "n008 n009 n010",
		"n[9-10,3], gpu* n3": "n9 n10 n3 gpu*",
		"r[1-2]n[1-2].ib":    "r1n1.ib r1n2.ib r2n1.ib r2n2.ib",
	} {
		if got, err := ExpandHosts(list); strings.Join(got, " ") != want || err != nil {
			t.Errorf("%s: got %v, %v", list, got, err)
		}
	}
	for _, list := range []string{"", ",", "n[1-", "n1]", "n[]", "n[a-c]", "n[3-1]", "n[1,]", "n[0-999999999]", "a[0-999]b[0-999]", "n[1-100000],m", "a|b"} {
		if got, err := ExpandHosts(list); err == nil {
			t.Errorf("%q gave %d hosts", list, len(got))
		}
	}
}

func TestFormatsAreReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := Duration(rapid.Int64Range(0, int64(Endless)).Draw(t, "duration"))
		if got, err := ParseDuration(FormatDuration(d)); got != d {
			t.Fatalf("%s: got %d, %v", FormatDuration(d), got, err)
		}
		hosts := rapid.SliceOfNDistinct(rapid.StringMatching(`(n|r1n)[0189]{0,3}(\.ib)?`), 1, 30, rapid.ID).Draw(t, "hosts")
		slices.Sort(hosts)
		for _, list := range []string{FormatHosts(hosts), HostRanges(hosts)} {
			if got, err := ExpandHosts(list); !slices.Equal(got, hosts) {
				t.Fatalf("%s: got %v, %v", list, got, err)
			}
		}
	})
}

func TestHostListsAreFolded(t *testing.T) {
	hosts := strings.Fields("n08 n09 n10 n12 head login r1.ib r2.ib gpu1")
	if got, want := FormatHosts(hosts), "n[08-10,12],head,login,r[1-2].ib,gpu1"; got != want {
		t.Errorf("FormatHosts gives %s, want %s", got, want)
	}
	if got, want := HostRanges(hosts), "n[08-10],n12,head,login,r1.ib,r2.ib,gpu1"; got != want {
		t.Errorf("HostRanges gives %s, want %s", got, want)
	}
}

func TestBrief(t *testing.T) {
	for d, want := range map[Duration]string{59: "59s", 60: "1m00s", 7500: "2h05m", 3*Day + 4*Hour + 1: "3d04h"} {
		if got := d.Brief(); got != want {
			t.Errorf("%d: got %s, want %s", d, got, want)
		}
	}
}
