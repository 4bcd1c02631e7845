package command

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"lanai/sched"
	"lanai/sched/units"
)

func TestParseTime(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, time.December, 30, 14, 27, 41, 0, zone)
	for text, want := range map[string]string{
		"NOW":                  "2026-12-30 14:27:41",
		"16":                   "2026-12-30 16:00:00",
		"16:30":                "2026-12-30 16:30:00",
		"8:05:09":              "2026-12-30 08:05:09",
		"24:00":                "2026-12-31 00:00:00",
		"_12/31":               "2026-12-31 14:00:00",
		"08:00_11/05":          "2026-11-05 08:00:00",
		"08:00_01/05":          "2027-01-05 08:00:00",
		"08:00_01/05/26":       "2026-01-05 08:00:00",
		"08:00_7/4/2027":       "2027-07-04 08:00:00",
		"+600":                 "2026-12-30 14:37:41",
		"+1:30":                "2026-12-30 15:57:41",
		"+1:00:00:00":          "2026-12-31 14:27:41",
		"-7d":                  "2026-12-23 14:27:41",
		"2027-06-20":           "2027-06-20 00:00:00",
		"2027-06-20T14:30":     "2027-06-20 14:30:00",
		"2027-06-20 14:30:05":  "2027-06-20 14:30:05",
		"2027-06-20T14:30:00Z": "2027-06-20 16:30:00",

		"": "", "tomorrow": "", "25:00": "", "12:60": "", "12:00:60": "", "_02/31": "", "_13/01": "", "+": "", "+-5": "", "2027-02-31": "",
		// The clocks skip this hour.
		"02:30_03/28/27": "", "2027-03-28T02:30": "",
	} {
		var got string
		if at, err := parseTime(text, now); err == nil {
			got = time.Unix(int64(at), 0).In(zone).Format(time.DateTime)
		}
		if got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"14:30_06/20/27", "+1:00:00", "2027-06-20T14:30", "-2d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		now := time.Unix(1_800_000_000, 0).UTC()
		at, err := parseTime(text, now)
		if written := time.Unix(int64(at), 0).UTC(); err == nil && at > 0 && at < 1<<37 {
			if again, err := parseTime(written.Format(time.RFC3339), now); err != nil || again != at {
				t.Errorf("%q is %d, which reads back as %d, %v", text, at, again, err)
			}
		}
	})
}

func TestParseTask(t *testing.T) {
	for text, want := range map[string]string{
		"PROCS=2;MEM=4096;": "2 cores, 4gb memory",
		"gpus=2,mem=1.5gb":  "2 cores, 2 GPUs, 1536mb memory",
		"PROCS=1;cuda=1":    "1 core, 1 cuda",
		"PROCS=-1":          "", "PROCS": "", "PROCS=0": "", "MEM=much": "", "GPUS=2000000": "", "MEM=x;PROCS=1": "",
	} {
		var got string
		if task, err := parseTask(text, 0); err == nil {
			got = task.String()
		}
		if got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestFoldedHostsExpandToTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var names []string
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 110), 1, 8).Draw(t, "starts") {
			format := rapid.SampledFrom([]string{"n%d", "n%03d", "r1n%02d", "n%d-ib"}).Draw(t, "format")
			for i := range rapid.IntRange(1, 12).Draw(t, "run") {
				names = append(names, fmt.Sprintf(format, n+i))
			}
		}
		names = distinctInOrder(names)
		if back, err := units.ExpandHosts(units.HostRanges(names)); err != nil || !slices.Equal(back, names) {
			t.Fatalf("%v folds to %s, which is %v, %v", names, units.HostRanges(names), back, err)
		}
	})
}

func TestBackfillWindowsCountEachNodeOnce(t *testing.T) {
	got := backfillWindows([]gap{
		{"a", sched.Resources{Cores: 8, GPUs: 2}, 60}, {"a", sched.Resources{Cores: 2}, 0},
		{"b", sched.Resources{Cores: 4, GPUs: 1}, 600}, {"c", sched.Resources{Cores: 1}, 600},
	})
	if want := []backfillWindow{{60, 13, 3, 3, 2}, {600, 7, 3, 1, 1}, {0, 2, 1, 0, 0}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPrinterKeepsTextAsText(t *testing.T) {
	var out strings.Builder
	p := &printer{out: &out}
	p.row(units.Columns{-6, 3}, "naïve", "a\nb\x1b\xff\u2066")
	p.csv("=1+1", " @x", "-1.5", "-x", `a,"b"`, "\t=x")
	if err := p.flush(); err != nil {
		t.Fatal(err)
	}
	if want := "naïve  a?b???\n'=1+1,' @x,-1.5,'-x,\"a,\"\"b\"\"\",?=x\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
