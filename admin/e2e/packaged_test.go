package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lanai/pbsproto/pbslab"
)

// The distributions' packages have munge, NUMA boards, and their home in /var/lib/torque.
func TestThePackagedLayoutNeedsNoConfiguration(t *testing.T) {
	program := built(t, "lanai")
	t.Parallel()
	o := pbslab.Options{
		Nodes: []string{"g1 np=16", "c1 np=16"}, Boards: 2, Builds: pbslab.PackagedBuild,
		MOMConfig: "$check_poll_time 1\n" + reportingMOM,
	}
	pbslab.Each(t, o, func(t *testing.T, l *pbslab.Lab) {
		s := &site{l, t}
		s.Install(program)
		s.WriteFile("/mnt/journal", "")
		must(t, os.Chmod(s.Path("/mnt/journal"), 0o666))
		s.installDrivers()
		s.WriteFile("/mnt/driver/g1", oneRTX2080Ti)

		// The cluster shares this machine's /etc, so init writes elsewhere.
		s.Run(lanai, "init", "--root", "/mnt/root")
		const config = "--config=/mnt/root/etc/lanai/lanai.toml"
		var report string
		s.Eventually("check has seen the GPU", func() bool {
			report = s.Run(lanai, "check", config)
			return strings.Contains(report, "the host finds 1")
		})
		s.expect(report, `ok .*/var/lib/torque/server_priv/accounting`, `4 on 2 hosts`, `set node g1-0 gpus = 1`)
		if strings.Contains(report, "g1-1") {
			t.Errorf("the host's GPU is advised for both boards:\n%s", report)
		}

		if advised := strings.Contains(report, "g1-0 has no address"); advised != (s.Version.Major >= 6) {
			t.Errorf("on the boards' names:\n%s", report)
		} else if advised {
			s.NameBoards()
		}

		// The advised line gives each board a GPU 0, and the two are one card.
		s.StopServer()
		nodes := s.Home + "/server_priv/nodes"
		advice := regexp.MustCompile(`gpus=\d+ numa_gpu_node_str=[\d,]+`).FindString(report)
		s.WriteFile(nodes, strings.Replace(s.read(nodes), "num_node_boards=2", "num_node_boards=2 "+advice, 1))
		s.StartServer()
		s.Eventually("check finds the GPUs right", func() bool { return strings.Contains(s.Run(lanai, "check", config), "the GPUs found match") })

		s.Spawn("root", lanai, "serve", config)
		first := s.Qsub("alice", "echo $CUDA_VISIBLE_DEVICES >/tmp/device\n"+script, "-l", "nodes=1:gpus=1")
		second := s.submit("bob", "-l nodes=1:gpus=1")
		s.Eventually("the first job has its GPU", func() bool { return s.read("/tmp/device") == "0\n" })
		s.Eventually("the second is told why it waits", func() bool { return s.qstat(second)[0].explained() })
		s.expect(s.Run(lanai, "checknode", "c1"), "c1-0", "c1-1")

		// Torque 4.2 forgets the GPU in use, so lanai must see the restart in the home.
		s.RestartServer()
		s.Eventually("the nodes are up", func() bool { return s.Run("pbsnodes", "-l") == "" })
		wide := s.submit("carol", "-l nodes=2:ppn=4,hostlist=c1")
		s.Eventually("a later job runs", func() bool { return s.qstat(wide)[0].State == "R" })
		if got := s.qstat(wide)[0].holdings(); !slices.Contains([]string{"c1-0:4:0 c1-1:4:0", "c1-0:8:0", "c1-1:8:0"}, got) {
			t.Errorf("hostlist=c1 got %s", got)
		}
		if j := s.qstat(second)[0]; j.State != "Q" || j.Started != 0 {
			t.Errorf("the second job was started beside the first: %+v", j)
		}
		if err := s.Command("root", "qdel", wide).Run(); (err != nil) != strings.Contains(report, "can fail to delete") {
			t.Errorf("deleting a job of several cores gave %v, after this check:\n%s", err, report)
		}
		s.WriteFile("/tmp/"+first+".stop", "")
		s.Eventually("the second job has the GPU", func() bool { return s.qstat(second)[0].GPUs == "g1-0-gpu/0" })
	})
}
