package sim

import (
	"fmt"
	"testing"
)

func TestUsersTextInALogChangesNoReplay(t *testing.T) {
	const record = "01/01/2024 01:00:00;E;%d.head;user=%s group=g account=%s jobname=j queue=q ctime=1704067200 qtime=1704067200 etime=1704067200 " +
		"start=1704067200 owner=%[2]s@head exec_host=n1/0 Resource_List.nodes=1 Resource_List.other=%[4]s end=1704070800 Exit_status=0\n"
	trace := mustRead(t, fmt.Sprintf(record, 1, "alice", "a", "x end=9223372036854775807\ny")+
		fmt.Sprintf(record, 2, "alice", "a", "x start=4000000000 ctime=1 exec_host=n1/0-999999")+
		fmt.Sprintf(record, 3, "alice", "a\n"+fmt.Sprintf(record, 9, "bob", "a", "x")+"y", "x"))
	if len(trace.Jobs) != 3 || len(trace.Nodes) != 1 || trace.Nodes[0].Capacity.Cores != 1 {
		t.Fatalf("the jobs are %q, on %q", describeJobs(trace), describeNodes(trace.Nodes))
	}
	for _, j := range trace.Jobs {
		if j.User != "alice" || j.Run != 3600 {
			t.Errorf("job %s is %s's, and runs for %v", j.ID, j.User, j.Run)
		}
	}
}
