package request

import (
	"strings"
	"testing"

	"lanai/sched"
)

func TestNoWordGetsRoundResourcesMax(t *testing.T) {
	for text, refusedBy := range map[string]string{
		"select=1:ncpus=4": "",
		"select=1:ncpus=5": "procct",
		"select=1:ncpus=1+1:ncpus=2+1:ncpus=1:mem=1gb": "nodect",
		"select=1:ncpus=1:mem=9gb":                     "mem",
		"size=4":                                       "",
		"size=5":                                       "procct",
		"-W x=TTC:5":                                   "procct",
		"-W x=procs:5":                                 "procct",
		"nodes=1:ppn=5":                                "", // the server has let it in, so an operator must have allowed it
	} {
		spec, err := specOf(text)
		if err != nil {
			t.Fatal(err)
		}
		spec.Defaults.Most = Maximums{Cores: 4, Nodes: 2, Memory: 8 * sched.GB}
		if _, err := Parse(spec, nil); (err != nil) != (refusedBy != "") || err != nil && !strings.Contains(err.Error(), "resources_max."+refusedBy) {
			t.Errorf("%s: got %v, want a refusal by %q", text, err, refusedBy)
		}
	}
}
