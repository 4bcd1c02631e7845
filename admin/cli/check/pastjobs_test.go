package check

import (
	"strings"
	"testing"

	"lanai/pbsproto/pbssim"
)

func TestPastJobsAreCountedByWord(t *testing.T) {
	b := newBench(t, pbssim.TrustEveryone)
	for _, resources := range []string{"reqattr=a", "reqattr=b,qos=never", "deadline=9"} {
		id, err := b.server.Submit(pbssim.Job{Resources: resources})
		must(t, err)
		must(t, b.server.Run(id, "n1"))
		must(t, b.server.End(id, 0))
	}
	got := b.check().troubles()
	if len(got) != 2 || !strings.HasPrefix(got[0].Text, "reqattr would now block 2 of the 3 jobs") || !strings.HasPrefix(got[1].Text, "qos would now block 1 of") {
		t.Errorf("found %+v", got)
	}
	b.extra = "requests.ignore = ['reqattr']\nrequests.ignore_unknown = true"
	if got := b.check().troubles(); len(got) > 0 {
		t.Errorf("found %+v", got)
	}
}
