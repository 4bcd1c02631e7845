package request

import (
	"slices"
	"strings"
	"testing"

	"lanai/sched"
)

func TestWhatIsPassedOverHasANote(t *testing.T) {
	notes := map[string]string{
		"x=QUEUEJOB:FALSE":              "does not cancel",
		"x=NMATCHPOLICY:EXACTPROC":      "more cores than ppn",
		"x=PREF(FEATURE:fast)":          "policy chooses",
		"x=FLAGS:PREEMPTOR":             "flag PREEMPTOR has no effect",
		"x=NODESET:ONEOF:FEATURE":       "no node sets",
		"x=NODESET:ONEOF:PROCSPEED":     "only by their features",
		"x=MMEM:<512":                   "more memory",
		"signal=15@120":                 "needs a walltime",
		"nodes=2:ppn=4,tpn=2":           "tpn=2 has no effect",
		"ncpus=2,select=4":              "another way",
		"x=NODESET:ANYOF:FEATURE:a:b":   "read as ONEOF",
		"x=TRL:2@500:4@250":             "first count",
		"naccesspolicy=singleaccount":   "read as singleuser",
		"select=1:ncpus=2:ompthreads=2": "OMP_NUM_THREADS",
	}
	for word, instead := range hints {
		notes[word+"=1"] = word + "=1 has no effect: " + instead
	}
	for text, want := range notes {
		if p, err := ParseText(text, site); err != nil || len(p.Notes) != 1 || !strings.Contains(p.Notes[0], want) || p.Signal.Name != "" {
			t.Errorf("%s: got %q, %v; want a note with %q", text, p.Notes, err, want)
		}
	}
}

func TestThePolicyChangesTheReading(t *testing.T) {
	imported := sched.RequestPolicy{
		PackNodes: true, IgnoreUnknown: true, Ignore: []string{"MICS", "reqattr", "feature"},
		QOS: []string{"high"}, Partitions: []string{"a"}, Resources: []string{"matlab"}, NodeSets: []string{"old", "new"},
	}
	at := &Site{Policy: imported, Hosts: site.Hosts, Resources: map[string]bool{"cuda": true}, HasGPUs: true}
	for _, test := range []struct {
		text, want string
		notes      int
	}{
		{"nodes=5", "5 x 1 core packed", 0},
		{"nodes=2:ib+2:ppn=1", "2 x 1 core packed [ib] + 2 x 1 core", 0},
		{"nodes=3:ppn=2", "3 x 2 cores packed", 0},
		{"nodes=2 x=NMATCHPOLICY:EXACTNODE", "2 x 1 core", 0},
		{"nodes=2,naccesspolicy=singletask", "2 x 1 core; access exclusive", 0},
		{"nodes=4,tpn=2", "2 x 2 cores", 0},
		{"qos=high,partition=a:z,gres=matlab+cuda", "1 x 1 core; named [{matlab 1} {cuda 1}]; partitions [a z]; qos high", 0},
		{"qos=low,partition=y:z,gres=ansys+cuda", "1 x 1 core; named [{cuda 1}]", 3},
		{"x=NACESSPOLICY:SINGLEJOB", "1 x 1 core", 1},
		{"nodes=1:mics=1,reqattr=a,feature=b", "1 x 1 core", 3},
		{"x=GRES:gpu@2", "1 x 1 core, 2 GPUs", 0},
		{"nodes=1:gpus=1 x=GRES:gpu@2", "1 x 1 core, 1 GPU", 0},
		{"x=NODESET:ONEOF:FEATURE", "1 x 1 core; sets [old new]", 0},
		{"x=FEATURES:", "1 x 1 core; sets [old new]", 0},
	} {
		if p, err := ParseText(test.text, at); err != nil || describe(p) != test.want || len(p.Notes) != test.notes {
			t.Errorf("%s: got %s, %q, %v; want %s with %d notes", test.text, describe(p), p.Notes, err, test.want, test.notes)
		}
	}
	if _, err := ParseText("image=centos", at); err == nil {
		t.Error("a word that is known to ask for resources passed as an unknown one")
	}
	at.Resources["gpu"] = true
	if p, _ := ParseText("x=GRES:gpu@2", at); describe(p) != "1 x 1 core; named [{gpu 2}]" {
		t.Errorf("a site's own resource named gpu gave %s", describe(p))
	}
}

func TestIgnoringTheBlockingWordsLiftsTheBlock(t *testing.T) {
	spec, err := specOf("nodes=1:mics=1,image=a,qos=low,gres=ansys,select=1:model=ivy,deadline=9 x=TYPO:1;REQATTR:b")
	want := []string{"gres", "image", "mics", "qos", "model", "typo", "reqattr"}
	if got := BlockingWords(spec, site); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
	if left := BlockingWords(spec, &Site{Policy: sched.RequestPolicy{Ignore: want}}); left != nil {
		t.Errorf("%q still block it", left)
	}
}
