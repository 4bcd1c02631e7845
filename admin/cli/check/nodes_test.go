package check

import (
	"slices"
	"strings"
	"testing"

	"lanai/pbsproto/pbssim"
)

func TestNodesThatCanGetNoJobsAreNamed(t *testing.T) {
	for version, n := range map[string]pbssim.Node{"2.5.13": {TimeShared: true}, "6.1.3": {TTL: "soon"}} {
		b := newBench(t, pbssim.TrustEveryone)
		server, err := pbssim.Start(pbssim.Options{Version: version, Home: b.path("torque")})
		must(t, err)
		t.Cleanup(func() { server.Close() })
		n.Name = "odd"
		must(t, server.AddNode(n))
		b.server, b.options.Client = server, server.Config()
		if found := b.check().Findings; !slices.ContainsFunc(found, func(f Finding) bool {
			return f.Level == Warning && strings.HasPrefix(f.Text, "odd: gets no jobs")
		}) {
			t.Errorf("%s: found %v", version, found)
		}
	}
}
