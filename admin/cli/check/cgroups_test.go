package check

import (
	"strings"
	"testing"

	"lanai/pbsproto/pbssim"
)

func TestTroublesOfCgroups(t *testing.T) {
	gpuNode := func(b *bench, name string) {
		must(b.T, b.server.AddNode(pbssim.Node{Name: name, Cores: 8, GPUs: 4, GPUStatus: pbssim.GPUStatus("Tesla T4", 15360, "Default", "Default", "Default", "Default")}))
	}
	run := func(b *bench, resources, destination string) error {
		id, err := b.server.Submit(pbssim.Job{Resources: resources + ",walltime=600"})
		must(b.T, err)
		return b.server.Run(id, destination)
	}
	for _, c := range []struct {
		name       string
		spoil      func(*bench)
		text, mend string
	}{
		{"busy nodes have not leaked", func(b *bench) {
			gpuNode(b, "g1")
			gpuNode(b, "g2")
			must(b.T, run(b, "nodes=1:gpus=3", "g1:gpus=3"))
			must(b.T, run(b, "nodes=1:ppn=8", "g2:ppn=8"))
		}, "", ""},
		{"leaked GPUs", func(b *bench) {
			gpuNode(b, "g1")
			must(b.T, run(b, "nodes=1:gpus=1", "g1:gpus=1"))
			if run(b, "nodes=1:gpus=2+1", "g1:gpus=2+n1") == nil {
				b.Fatal("a second part that was sent as the first was not refused")
			}
		}, "g1: 2 GPUs leaked", ""},
		{"np above the threads", func(b *bench) {
			must(b.T, b.server.AddNode(pbssim.Node{Name: "n2", Cores: 32, Threads: 16}))
		}, "n2: np is more than the node's threads", "set node n2 np = 16"},
		{"one name within another", func(b *bench) {
			must(b.T, b.server.AddNode(pbssim.Node{Name: "n10", Cores: 8}))
		}, "such as n1 with n10", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBenchWith(t, pbssim.Options{Cgroups: true})
			c.spoil(b)
			switch found := b.check().troubles(); {
			case c.text == "" && len(found) == 0:
			case len(found) != 1 || c.text == "" || !strings.Contains(found[0].Text, c.text) || !strings.Contains(strings.Join(found[0].Mend, "\n"), c.mend):
				t.Errorf("found %v, want %q with the mend %q", found, c.text, c.mend)
			}
		})
	}
}
