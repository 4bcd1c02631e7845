package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// switchingCfg is the maui.cfg of a site whose users' scripts must go on working.
const switchingCfg = `SERVERHOST head
SERVERPORT 42559
ADMIN1 root
RMCFG[base] TYPE=PBS
RMPOLLINTERVAL 1
BACKFILLPOLICY FIRSTFIT
ENABLEMULTIREQJOBS TRUE
SYSCFG PLIST=a:b
NODECFG[n001] PARTITION=a
NODECFG[n002] PARTITION=a
NODECFG[n003] PARTITION=a
NODECFG[n004] PARTITION=b
NODECFG[GLOBAL] GRES=matlab:4
QOSCFG[high] PRIORITY=10
USERCFG[alice] QLIST=high
SRCFG[mine] PERIOD=INFINITY HOSTLIST=n004 USERLIST=alice
`

var switchingLayout = clusterSpec{
	nodes: []string{"n001 np=8 gpus=2 fast io", "n002 np=8 gpus=2 fast", "n003 np=8 slow", "n004 np=8 slow"},
	mom:   "size[fs=/tmp]\n",
	qmgr:  []string{"set server resources_available.nodect = 32", "set server mail_domain = never"},
}

// serveImported starts lanai under what it makes of a maui.cfg.
func (s *site) serveImported(mauiCfg string) (stop func()) {
	s.t.Helper()
	if !s.has(torque4) {
		mauiCfg = strings.ReplaceAll(mauiCfg, "n004", "n001")
	}
	s.WriteFile(configFile, "state_dir = '/mnt/state'\n")
	s.Run("sh", "-c", fmt.Sprintf("%s import %s >>%s", lanai, s.WriteFile("/mnt/maui.cfg", s.here(mauiCfg)), configFile))
	p := s.serve()
	return func() {
		p.Signal(syscall.SIGKILL)
		_ = p.Wait() // it was killed
	}
}

// switched lists requests that ran under Maui or Moab. want matches "host:cores:gpus" for each host.
var switched = []struct {
	need          need
	options, want string
}{
	{anyTorque, "-l nodes=5", `\w+:5:0`},
	{anyTorque, "-W x=GRES:gpu@1", `\w+:1:1`},
	{anyTorque, "-l signal=15@120", `\w+:1:0`},
	{anyTorque, "-l partition=a:b", `\w+:1:0`},
	{anyTorque, "-W x=PARTITION:a:b", `\w+:1:0`},
	{torque4, "-l nodes=2,naccesspolicy=singletask", `\w+:1:0 \w+:1:0`},
	{anyTorque, "-l naccesspolicy=uniqueuser", `\w+:1:0`},
	{anyTorque, "-W x=FLAGS:ADVRES", `(n004|head):1:0`},
	{anyTorque, "-W x=NODESET:ONEOF:FEATURE", `\w+:1:0`},
	{anyTorque, "-W x=NODESET:ONEOF:FEATURES:io", `n001:1:0`},
	{anyTorque, "-W x=FEATURES:", `\w+:1:0`},
	{anyTorque, "-l minwclimit=10:00", `\w+:1:0`},
	{anyTorque, "-l qos=never", `\w+:1:0`},
	{anyTorque, "-l gres=never", `\w+:1:0`},
	{anyTorque, "-l size=1", `\w+:1:0`},
	{anyTorque, "-W x=NACESSPOLICY:SINGLEJOB", `\w+:1:0`},
	{anyTorque, "-l select=1:ncpus=2:mem=4gb", `\w+:2:0`},
	{torque4, "-l nodes=2:ppn=4 -W x=MFEATURE:io", `n001:4:0 \w+:4:0`},
}

func TestJobsThatRanUnderMauiStart(t *testing.T) {
	eachTorque(t, switchingLayout, func(s *site) {
		s.serveImported(switchingCfg + "USERCFG[carol] MAXJOB=8 MAXPROC=16 MAXNODE=2\n")
		s.check("Words", func(s *site) {
			for _, form := range switched {
				s.try(form.need, form.options, func(s *site) {
					j := s.runs(s.submit("alice", form.options))
					s.expect(j.holdings(), "^("+form.want+")$")
					s.finish(j.ID)
				})
			}
		})
		s.check("AHintHasANote", func(s *site) {
			j := s.runs(s.submit("alice", "-l minwclimit=10:00,signal=USR1@90,partition=a:b"))
			s.expect(s.Run(lanai, "checkjob", j.ID), "^Note: minwclimit=10:00 has no effect", "^Signal: SIGUSR1, 00:01:30 before", "^Partitions: a or b")
		})
		s.check("ADefaultWithItsOwnNameInIt", func(s *site) {
			s.Qmgr(newQueue("slip"), `set queue slip resources_default.nodes = "nodes=1:ppn=1"`)
			s.expect(s.runs(s.submit("alice", "-q slip")).holdings(), `^\w+:1:0$`)
		})
		s.check("ADependency", func(s *site) {
			first := s.runs(s.submit("alice", ""))
			second := s.submit("alice", "-l depend=afterok:"+first.ID)
			s.expect(s.waits(second), "until job "+number(first.ID)+" has succeeded")
			s.finish(first.ID)
			s.runs(second)
		})
		s.check("TheSignalReachesTheScript", func(s *site) {
			id := s.Qsub("alice", "trap 'echo warned $PBS_JOBID >>/mnt/journal; exit' USR1\nwhile :; do sleep 0.2; done", "-l", "walltime=10:00,signal=USR1@9:56")
			s.Eventually("the script is warned", func() bool { return strings.Contains(s.read("/mnt/journal"), "warned "+id) })
		})
		if !s.has(torque4) {
			return
		}
		s.check("BesideAFullNode", func(s *site) {
			s.runs(s.submit("bob", "-l nodes=n003:ppn=8,walltime=48:00:00"))
			for _, options := range []string{"-l nodes=1:ppn=8", "-l nodes=3", "-l nodes=5"} {
				s.finish(s.runs(s.submit("bob", options)).ID)
			}
		})
		s.check("SixJobsWithinTwoNodes", func(s *site) {
			for _, id := range s.submitMany(6, "carol", "") {
				s.runs(id)
			}
		})
	})
}
