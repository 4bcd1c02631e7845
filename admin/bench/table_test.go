package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// row is one line of the final table.
type row struct {
	what, unit string
	lanai      float64
	peer       string // what lanai is compared with, if anything
	theirs     float64
	// times is the least that the ratio should be. It is above 1 where lanai does better.
	times float64
	// bound is the worst that lanai's own figure should be.
	bound float64
}

const perSecond = "/s"

// lead returns how many times better than other lanai's figure is.
func (r row) lead(other float64) float64 {
	if r.unit == perSecond {
		return r.lanai / other
	}
	return other / r.lanai
}

func (r row) cells() []string {
	cells := []string{r.what, figure(r.lanai) + " " + r.unit, "", "", "", ""}
	if r.peer != "" {
		cells[2], cells[3] = r.peer+" "+figure(r.theirs)+" "+r.unit, figure(r.lead(r.theirs))+"x"
	}
	verdicts := map[bool]string{true: "met", false: "MISSED"}
	if r.times > 0 {
		cells[4], cells[5] = fmt.Sprintf("%gx", r.times), verdicts[r.lead(r.theirs) >= r.times]
	} else if r.bound > 0 {
		cells[4], cells[5] = fmt.Sprintf("%g %s", r.bound, r.unit), verdicts[r.lead(r.bound) >= 1]
	}
	return cells
}

// figure gives three significant digits, or the whole number.
func figure(x float64) string {
	decimals := 0
	if x > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(x))))
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

var table [][]string

func report(b *testing.B, r row) {
	b.ReportMetric(0, "ns/op") // which would count the setting up
	if r.what != "" {
		b.ReportMetric(r.lanai, strings.Join(strings.Fields(r.what+" "+r.unit), "-"))
	} else {
		b.ReportMetric(r.lanai, strings.ReplaceAll(r.unit, " ", "-"))
	}
	r.what = strings.TrimSpace(strings.TrimPrefix(b.Name(), "Benchmark") + " " + r.what)
	table = append(table, r.cells())
}

func TestMain(m *testing.M) {
	status := m.Run()
	if len(table) > 0 {
		w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "\nWORK\tLANAI\tPEER\tRATIO\tTARGET\t")
		for _, cells := range table {
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
		w.Flush()
	}
	os.Exit(status)
}

func TestRowsSayWhetherTheirTargetIsMet(t *testing.T) {
	for want, r := range map[string]row{
		"|20.0 ms|Maui 60.0 ms|3.00x|3x|met":      {unit: "ms", lanai: 20, peer: "Maui", theirs: 60, times: 3},
		"|90.0 /s|Maui 100 /s|0.900x|1x|MISSED":   {unit: perSecond, lanai: 90, peer: "Maui", theirs: 100, times: 1},
		"|251 ms|||250 ms|MISSED":                 {unit: "ms", lanai: 251, bound: 250},
		"|12345 /s|||2000 /s|met":                 {unit: perSecond, lanai: 12345, bound: 2000},
		"|0.0125 %|Maui 0.0250 %|2.00x|0.5 %|met": {unit: "%", lanai: 0.0125, peer: "Maui", theirs: 0.025, bound: 0.5},
	} {
		if got := strings.Join(r.cells(), "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// medianOf takes so many samples.
func medianOf(count int, sample func() float64) float64 {
	samples := make([]float64, count)
	for i := range samples {
		samples[i] = sample()
	}
	return median(samples)
}

// timed returns the milliseconds that work takes.
func timed(work func()) float64 {
	began := time.Now()
	work()
	return ms(time.Since(began))
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func setting(b *testing.B, name string) string {
	b.Helper()
	value := os.Getenv(name)
	if value == "" {
		b.Skipf("set %s: see go doc", name)
	}
	return value
}

// await polls quickly enough to time what it waits for.
func await(b *testing.B, what string, every time.Duration, done func() bool) {
	b.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(every) {
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting until %s", what)
		}
	}
}
