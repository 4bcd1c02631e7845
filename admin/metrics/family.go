package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"lanai/sched/units"
)

// A family is one metric in one scrape. Values with the same labels add up.
type family struct {
	desc   *prometheus.Desc
	kind   prometheus.ValueType
	values map[string]float64
}

// separator cannot be in a label, as it is not UTF-8.
const separator = "\xff"

func (f *family) add(value float64, labels ...string) {
	var key strings.Builder
	for _, label := range labels {
		key.WriteString(separator + units.Printable(label))
	}
	f.values[key.String()] += value
}

// A scrape gathers families.
type scrape struct{ families []*family }

func (s *scrape) family(kind prometheus.ValueType, name, help string, labels []string) *family {
	f := &family{prometheus.NewDesc("lanai_"+name, help, labels, nil), kind, map[string]float64{}}
	s.families = append(s.families, f)
	return f
}

func (s *scrape) gauge(name, help string, labels ...string) *family {
	return s.family(prometheus.GaugeValue, name, help, labels)
}

func (s *scrape) counter(name, help string, value int64) {
	s.family(prometheus.CounterValue, name+"_total", help, nil).add(float64(value))
}

func (s *scrape) flag(name, help string, set bool) {
	var value float64
	if set {
		value = 1
	}
	s.gauge(name, help).add(value)
}

func (s *scrape) send(out chan<- prometheus.Metric) {
	for _, f := range s.families {
		for key, value := range f.values {
			out <- prometheus.MustNewConstMetric(f.desc, f.kind, value, strings.Split(key, separator)[1:]...)
		}
	}
}

// mostNames bounds each label whose values people make up: users, queues and the like.
const mostNames = 100

// other stands for the names past mostNames. No Torque name has parentheses.
const other = "(other)"

// heaviest returns a function that keeps the heaviest names, and turns the rest into other.
func heaviest(weights map[string]float64) func(name string) string {
	names := slices.SortedFunc(maps.Keys(weights), func(a, b string) int {
		return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a, b))
	})
	kept := map[string]bool{}
	for _, name := range names[:min(len(names), mostNames)] {
		kept[name] = true
	}
	return func(name string) string {
		if kept[name] {
			return name
		}
		return other
	}
}
