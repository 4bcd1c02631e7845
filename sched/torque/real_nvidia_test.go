package torque_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"lanai/pbsproto/pbslab"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/torque"
)

// describeGPUs has the stand-in nvidia-smi show one GPU in each of these modes.
func (s *realCluster) describeGPUs(modes ...string) {
	var text strings.Builder
	text.WriteString("<timestamp>Sat Jan  2 12:00:00 2027</timestamp><driver_version>340.29</driver_version>\n")
	for i, mode := range modes {
		fmt.Fprintf(&text, `<gpu id="0000:0%d:00.0"><product_name>Tesla K40m</product_name><display_mode>Disabled</display_mode>
<pci_device_id>1</pci_device_id><pci_bus_id>1</pci_bus_id><fan_speed>N/A</fan_speed>
<memory_usage><total>11519 MB</total><used>0 MB</used></memory_usage><compute_mode>%s</compute_mode>
<utilization><gpu_util>0 %%</gpu_util><memory_util>0 %%</memory_util></utilization><ecc_mode><current_ecc>Enabled</current_ecc></ecc_mode>
<ecc_errors><aggregate><single_bit><total>0</total></single_bit><double_bit><total>0</total></double_bit></aggregate></ecc_errors>
<temperature><gpu_temp>31 C</gpu_temp></temperature></gpu>
`, i, mode)
	}
	s.WriteFile("/mnt/gpus.xml", text.String())
}

// TestRealReportedGPUs uses the one version whose MOM reads its GPUs from nvidia-smi.
func TestRealReportedGPUs(t *testing.T) {
	for _, prefix := range pbslab.Prefixes(t) {
		if mom, _ := os.ReadFile(prefix + "/sbin/pbs_mom"); strings.Contains(string(mom), "/proc/driver/nvidia/version") && strings.Contains(string(mom), "nvidia-smi") {
			l := pbslab.Start(t, prefix, pbslab.Options{Nodes: []string{"n001 np=8 gpus=3"}, MOMConfig: "$status_update_time 1\n$varattr 1 /bin/cat /mnt/gpus"})
			testReportedGPUs(t, &realCluster{newScheduler(t, l.Config(), torque.Options{Home: l.Config().Home, Placeholders: torque.Placeholders{User: "daemon"}}), l})
			return
		}
	}
	t.Skip("no Torque in TORQUE_PREFIXES is built to use nvidia-smi")
}

func testReportedGPUs(t *testing.T, s *realCluster) {
	s.describeGPUs("Default", "Default", "Default")
	s.WriteFile("/mnt/nvidia-smi", "#!/bin/sh\n[ \"$1\" = -q ] && cat /mnt/gpus.xml\nexit 0\n")
	s.WriteFile("/var/spool/torque/pbs_environment", "PATH=/mnt:/bin:/usr/bin\n")
	s.SignalMOM(s.Nodes[0], syscall.SIGKILL)
	// The MOM looks for the driver in /proc, so it gets a /proc of links, in a mount namespace of its own.
	s.Run("unshare", "--mount", "sh", "-ec", `mkdir proc; mount -t proc proc proc; mount -t tmpfs tmpfs /proc
		for name in $(ls proc | grep -vx -e driver -e modules) $(seq 2 3000); do echo /mnt/proc/$name; done | sort -u | xargs ln -s -t /proc
		mkdir -p /proc/driver/nvidia; echo 'nvidia 1 0 - Live 0x0' >/proc/modules
		echo 'NVRM version: NVIDIA UNIX x86_64 Kernel Module  340.29' >/proc/driver/nvidia/version
		PATH=/mnt:$PATH pbs_mom`)
	s.until("the GPUs are reported", func(c *torque.Cluster) bool { return c.Nodes[0].Has("k40m") && c.Nodes[0].State == sched.NodeUp })

	const shared = "-l nodes=1:gpus=1:shared,feature=k40m"
	a, b, c := s.qsub(shared), s.qsub(shared), s.qsub("-l nodes=1:gpus=1:exclusive_process -W x=GPUMEM:12gb")
	for index, id := range []string{a, b, c} {
		s.wantGPUs(id, index)
		if got, want := s.attribute(id, "gpu_flags"), []string{"0", "3", "3"}[index]; got != want {
			t.Errorf("job %s has gpu_flags %s, want %s", id, got, want)
		}
	}
	d := s.qsub(shared)
	s.wantStarted()
	s.finish(b)
	s.wantGPUs(d, 1)
	s.finish(c)
	s.finish(d)

	t.Log("after a suspension, and after a restart")
	s.must(s.driver.Suspend(t.Context(), a))
	s.read()
	s.must(s.driver.Resume(t.Context(), a))
	e := s.qsub("-l nodes=1:gpus=1")
	s.wantGPUs(e, 1)
	time.Sleep(time.Second)
	f := s.qsub("-h -l nodes=1:gpus=1") // qsub refuses GPUs until they are reported again
	s.RestartServer()
	s.Run("qrls", f)
	s.wantGPUs(f, 2)
	for _, id := range []string{a, e, f} {
		s.finish(id)
	}

	t.Log("a sick GPU")
	tended := func(placeholders int) {
		s.until("the placeholders are in order", func(c *torque.Cluster) bool {
			s.driver.TendPlaceholders(t.Context(), c, func(_, what string, err error) { t.Log(what, ": ", err) })
			s.driver.Wait()
			return c.Nodes[0].Unusable.GPUs == int64(placeholders) && c.Nodes[0].Unusable.Cores == int64(placeholders)
		})
	}
	s.report(func(r *gpu.Report) { r.Devices[0].Health = gpu.Sick })
	tended(1)
	time.Sleep(2 * time.Second) // the server takes the state of each GPU from the MOM's next report
	pair := s.qsub("-l nodes=1:gpus=2:shared")
	s.wantGPUs(pair, 1, 2)
	s.finish(pair)
	s.WriteFile("/mnt/gpus", "")
	tended(0)

	t.Log("a prohibited GPU")
	all := s.qsub("-h -l nodes=1:gpus=3")
	s.describeGPUs("Prohibited", "Default", "Default")
	s.until("it is reported", func(c *torque.Cluster) bool { return c.Nodes[0].Unusable.GPUs > 0 })
	s.Run("qrls", all)
	s.wantGPUs(s.qsub("-l nodes=1:gpus=2"), 1, 2)
}
