package pbsproto_test

import (
	"errors"
	"strings"
	"testing"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
)

// checkRelease holds the table of job attributes, and the release found by asking, to what the server has.
func checkRelease(c *cluster) {
	inferred, err := c.InferVersion(c.Context())
	must(c, err)
	for name := range strings.FieldsSeq(`exec_gpus gpu_flags exec_port job_radix total_runtime node_exclusive login_node_id
		exec_mics request_version cpuset_string memset_string L_Request idle_slot_limit gpus_reserved mics_reserved`) {
		_, err := c.SelectJobs(c.Context(), pbsproto.Attr{Name: name, Op: pbsproto.OpEQ, Value: "1"})
		has := !errors.Is(err, pbsproto.CodeUnknownAttr)
		if c.version.HasJobAttr(name) != has || inferred.HasJobAttr(name) != has {
			c.Errorf("selecting by %s gave %v, which %s or the inferred %s contradicts", name, err, c.version, inferred.Release())
		}
	}
}

func TestAServerThatNamesNoReleaseIsAsked(t *testing.T) {
	for _, c := range []struct{ text, is, want string }{
		{"master", "6.1.0", "6.1.0"}, {"master", "6.1.3", "6.1.2"}, {"6.1-dev", "6.1.3", "6.1.2"}, {"6.0", "6.0.4", "6.0.4"},
		{"", "6.1.1", "6.1.1"}, {"trunk", "5.1.3", "4.2.0"}, {"trunk", "2.5.13", "2.5.6"}, {"trunk", "2.4.16", "2.0.0"},
		{"6.1.3.h5", "6.1.3", "6.1.3"},
	} {
		s := startSim(t, pbssim.Options{Version: c.is, VersionText: c.text})
		info, err := newClient(t, s.Config()).Connect(t.Context())
		if v := info.Version; err != nil || v.Release() != c.want || v.Text != s.Version().Text {
			t.Errorf("%s, calling itself %q, was taken for %#v: %v", c.is, c.text, v, err)
		}
	}
}
