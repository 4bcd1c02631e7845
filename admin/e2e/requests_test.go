package e2e

import (
	"strings"
	"testing"
	"time"
)

// need is the oldest major version of Torque on which a request is tried.
type need int

const (
	anyTorque need = 2
	torque4   need = 4 // or more than one node, which a 2.5 cluster lacks here
	torque6   need = 6
)

var requestsLayout = clusterSpec{
	nodes: []string{"n001 np=8 gpus=4 ib bigmem titan", "n002 np=8 gpus=4 ib", "n003 np=8 gpus=1 eth", "n004 np=8 eth"},
	mom:   reportingMOM + "cuda 2\nscratch 1\narch testarch\nsize[fs=/tmp]\n",
	config: `
[torque]
poll = "2s"
[resources]
matlab = 2
[user.alice]
qos = ["high"]
[qos.high]
priority = 10
`,
}

// granted lists the requests of docs/jobs.md. want matches "host:cores:gpus" for each host.
var granted = []struct {
	need     need
	options  string
	want     string
	gpuFlags string
}{
	{anyTorque, "", `\w+:1:0`, ""},
	{torque4, "-l nodes=4", `n001:1:0 n002:1:0 n003:1:0 n004:1:0`, ""},
	{anyTorque, "-l nodes=1:ppn=8:gpus=4", `\w+:8:4`, ""},
	{torque4, "-l nodes=2:ppn=8:gpus=4", `n001:8:4 n002:8:4`, ""},
	{anyTorque, "-l nodes=1:ppn=4:ib:bigmem", `n001:4:0`, ""},
	{anyTorque, "-l nodes=1:bigmem:gpus=2:ppn=3", `n001:3:2`, ""},
	{anyTorque, "-l nodes=n001:ppn=2:gpus=1", `n001:2:1`, ""},
	{torque4, "-l nodes=n001:ppn=2+n002:ppn=4", `n001:2:0 n002:4:0`, ""},
	{torque4, "-l nodes=n001:ppn=2+n001:ppn=4", `n001:6:0`, ""},
	{torque4, "-l nodes=1:gpus=1:bigmem+3:ppn=6", `n001:1:1 n002:6:0 n003:6:0 n004:6:0`, ""},
	{anyTorque, "-l procs=5", `\w+:5:0`, ""},
	{torque4, "-l procs=16,feature=ib", `n001:8:0 n002:8:0`, ""},
	{torque4, "-l procs=12,tpn=4", `\w+:4:0 \w+:4:0 \w+:4:0`, ""},
	{anyTorque, "-l ncpus=4", `\w+:4:0`, ""},
	{anyTorque, "-W x=GPUS:2", `\w+:1:2`, ""},
	{torque4, "-l gpus=2", `\w+:1:2`, ""},
	{torque4, "-l nodes=2:ppn=4,gpus=1", `\w+:4:1 \w+:4:1`, ""},
	{torque4, "-l procs=9,gpus=1", `n001:4:4 n002:4:4 n003:1:1`, ""},
	{torque4, "-l gpus=4:titan:shared", `n001:1:4`, "0"},
	{torque4, "-l gpus=1 -W x=GRES:matlab", `\w+:1:1`, ""},

	{anyTorque, "-l nodes=1:gpus=1 -W x=GPUMODEL:a100", `(n001|n002):1:1`, ""},
	{torque4, "-l nodes=1:gpus=1+n004 -W x=GPUMODEL:rtx2080ti", `n003:1:1 n004:1:0`, ""},
	{anyTorque, "-l nodes=1:gpus=1,feature=a100", `(n001|n002):1:1`, ""},
	{torque4, "-l gpus=1:a100", `(n001|n002):1:1`, ""},
	{torque4, "-l gpus=1:rtx2080ti", `n003:1:1`, ""},
	{anyTorque, "-l nodes=1:gpus=1 -W x=GPUMODEL:h100:a100", `(n001|n002):1:1`, ""},
	{anyTorque, "-l nodes=1:gpus=1 -W x=GPUMEM:40gb", `(n001|n002):1:1`, ""},
	{anyTorque, "-l nodes=1:gpus=1 -W x=gpumodel:a100;gpumem:80gb", `(n001|n002):1:1`, ""},

	{anyTorque, "-l nodes=1:gpus=1:shared", `\w+:1:1`, "0"},
	{anyTorque, "-l nodes=1:gpus=1:default", `\w+:1:1`, "0"},
	{anyTorque, "-l nodes=1:gpus=2:exclusive_process", `\w+:1:2`, "3"},
	{anyTorque, "-l nodes=1:gpus=1:exclusive_thread:reseterr", `\w+:1:1`, "1001"},

	{torque6, "-L tasks=2:lprocs=4:gpus=1:memory=256mb", `\w+:8:2|\w+:4:1 \w+:4:1`, ""},
	{torque6, "-L tasks=1:lprocs=3:gpus=1:feature=bigmem -L tasks=2:lprocs=8:feature=eth", `n001:3:1 n003:8:0 n004:8:0`, ""},
	{torque6, "-L tasks=1:lprocs=2:memory=256mb:swap=512mb:disk=10mb:gres=cuda:opsys=linux", `\w+:2:0`, ""},
	{torque6, "-L tasks=1:lprocs=2:gpus=2:exclusive_process", `\w+:2:2`, "3"},
	{torque6, "-L tasks=4:lprocs=1:maxtpn=2", `\w+:2:0 \w+:2:0`, ""},
	{torque6, "-L tasks=2:lprocs=1:place=node", `\w+:\d:0 \w+:\d:0`, ""},
	{torque6, "-L tasks=1:lprocs=2:usecores", `\w+:2:0`, ""},

	{anyTorque, "-l nodes=1:ppn=2,mem=200mb,pmem=150mb,vmem=900mb,pvmem=500mb,file=10mb,walltime=1:04:00:00", `\w+:2:0`, ""},

	{anyTorque, "-l feature=ib:bigmem", `n001:1:0`, ""},
	{anyTorque, "-W x=FEATURE:ib:bigmem", `n001:1:0`, ""},
	{anyTorque, "-l feature=absent|bigmem", `n001:1:0`, ""},
	{torque4, "-l nodes=2 -W x=NODESET:ONEOF:FEATURE:bigmem:ib", `n001:1:0 n002:1:0`, ""},
	{anyTorque, "-l gres=cuda:2+scratch", `\w+:1:0`, ""},
	{anyTorque, "-W x=GRES:cuda+2,scratch", `\w+:1:0`, ""},
	{torque4, "-l nodes=2,software=matlab+2", `\w+:1:0 \w+:1:0`, ""},
	{anyTorque, "-l host=n001", `n001:1:0`, ""},
	{torque4, "-l nodes=2,hostlist=n001+n003", `n001:1:0 n003:1:0`, ""},
	{torque4, "-l nodes=2 -W x=HOSTLIST:n002,n003", `n002:1:0 n003:1:0`, ""},
	{torque4, "-W x=EXCLUDENODES:n001:n003:n004", `n002:1:0`, ""},
	{anyTorque, "-l qos=high", `\w+:1:0`, ""},
	{anyTorque, "-W x=QOS:high", `\w+:1:0`, ""},
	{anyTorque, "-l advres=mine.0", `n001:1:0`, ""},
	{anyTorque, "-W x=ADVRES:mine.0", `n001:1:0`, ""},
	{anyTorque, "-W x=FLAGS:ADVRES:mine.0", `n001:1:0`, ""},
	{torque4, "-l partition=new", `n002:1:0`, ""},
	{torque4, "-W x=PARTITION:new", `n002:1:0`, ""},
	{anyTorque, "-l dmem=64,ddisk=8", `\w+:1:0`, ""},
	{anyTorque, "-W x=DMEM:64;DDISK:8", `\w+:1:0`, ""},
	{anyTorque, "-l arch=testarch,opsys=linux", `\w+:1:0`, ""},
	{anyTorque, "-l cput=1:00:00,pcput=1:00:00,nice=5,other=note", `\w+:1:0`, ""},
	{anyTorque, "-W x=FLAGS:PREEMPTOR;SID:Moab;JGROUP:a", `\w+:1:0`, ""},
}

// withheld lists requests that the cluster cannot meet, each with a pattern for the reason.
var withheld = []struct {
	need            need
	options, reason string
}{
	{anyTorque, "-l mem=900tb", "memory"},
	{anyTorque, "-l pmem=900tb", "memory"},
	{anyTorque, "-l vmem=900tb", "memory|swap"},
	{anyTorque, "-l file=900tb", "disk"},
	{anyTorque, "-W x=DMEM:900000000", "memory"},
	{anyTorque, "-l feature=absent", "absent"},
	{anyTorque, "-l gres=cuda:3", "cuda"},
	{anyTorque, "-l software=matlab+3", "matlab"},
	{anyTorque, "-l nodes=1:gpus=1 -W x=GPUMEM:200gb", "GPU"},
	{anyTorque, "-l arch=sparc", "sparc"},
	{anyTorque, "-l opsys=aix", "aix"},
	{anyTorque, "-l qos=other", "other"},
	{anyTorque, "-l advres=absent.0", "absent"},
	{anyTorque, "-l partition=absent", "partition"},
	{anyTorque, "-l reqattr=matlab", "reqattr"},
	{anyTorque, "-W x=GPUMODLE:a100", "GPUMODLE"},
	{torque6, "-L tasks=1:lprocs=all:place=node", "lprocs"},
}

// rivals lists pairs of requests of which the second, bob's, must wait for the first, alice's.
var rivals = []struct {
	need          need
	first, second string
}{
	{anyTorque, "-l software=matlab+2", "-W x=GRES:matlab"},
	{anyTorque, "-l nodes=n001,gres=cuda:2", "-l nodes=n001,gres=cuda"},
	{anyTorque, "-l nodes=n001:gpus=4:shared", "-l nodes=n001:gpus=1:shared"},
	{anyTorque, "-l nodes=n001,naccesspolicy=singlejob", "-l nodes=n001"},
	{anyTorque, "-l nodes=n001", "-l nodes=n001 -W x=NACCESSPOLICY:SINGLEJOB"},
	{anyTorque, "-l nodes=n001,naccesspolicy=singleuser", "-l nodes=n001"},
	{anyTorque, "-l nodes=n001", "-l nodes=n001 -W x=NACCESSPOLICY:SINGLEUSER"},
	{torque4, "-l nodes=n001 -n", "-l nodes=n001"},
	{torque6, "-L tasks=1:lprocs=1:place=node:feature=bigmem", "-l nodes=n001"},
}

func (s *site) has(n need) bool { return s.Version.Major >= int(n) }

// try runs a check that is named after a request, if the cluster has what it needs.
func (s *site) try(n need, options string, test func(s *site)) {
	if s.has(n) {
		s.t.Run("qsub "+options, func(t *testing.T) { test(&site{s.For(t), t}) })
	}
}

// runsWithFiles runs a request until its script finds its files. The MOMs here share
// a folder, and each now and then clears out the files of the others' jobs.
func (s *site) runsWithFiles(options string) job {
	s.t.Helper()
	j := s.runs(s.submit("alice", options))
	for tries := 0; len(s.Nodes) > 1 && len(s.given(j.ID)) < len(j.cores())+len(j.gpus()) && tries < 10; tries++ {
		s.finish(j.ID)
		j = s.runs(s.submit("alice", options))
	}
	return j
}

func TestRequests(t *testing.T) {
	eachTorque(t, requestsLayout, func(s *site) {
		s.installDrivers(eightA100s, eightA100s, oneRTX2080Ti)
		s.serve()
		s.shows("showgpus", `(?i)^n001.*a100`)
		if s.has(torque4) {
			s.shows("showgpus", `(?i)^n002.*a100`, `^n003.*2080`)
		}

		s.check("EachGetsExactlyWhatItAsksFor", func(s *site) {
			for _, form := range granted {
				s.try(form.need, form.options, func(s *site) {
					if strings.Contains(form.options, "mine.0") {
						s.ssh("setres -n mine.0 -u alice n001")
						defer s.ssh("releaseres mine.0")
					}
					if strings.Contains(strings.ToLower(form.options), "partition") {
						s.ssh("changeparam node.n002.partition new")
						defer s.ssh("changeparam node.n002.partition default")
					}
					j := s.runsWithFiles(form.options)
					s.expect(j.holdings(), "^("+form.want+")$")
					s.checkFiles(j)
					// 2.5 has modes only for GPUs that its own MOM reports.
					if form.gpuFlags != "" && s.has(torque4) && j.GPUFlags != form.gpuFlags {
						s.t.Errorf("gpu_flags is %q, want %s", j.GPUFlags, form.gpuFlags)
					}
					s.finish(j.ID)
				})
			}
		})

		s.check("FirstPartRunsTheScript", func(s *site) {
			if !s.has(torque4) {
				s.t.Skip("needs two nodes")
			}
			s.expect(s.runs(s.submit("alice", "-l nodes=n003:gpus=1+n001:ppn=2")).host(), "^n003$")
		})

		s.check("WhatCannotBeMetWaitsWithItsReason", func(s *site) {
			for _, form := range withheld {
				s.try(form.need, form.options, func(s *site) { s.expect(s.waits(s.submit("alice", form.options)), form.reason) })
			}
			mended := s.submit("alice", "-l feature=absent")
			s.waits(mended)
			s.RunAs("alice", "qalter", "-l", "feature=bigmem", mended)
			s.expect(s.runs(mended).holdings(), "^n001:1:0$")
		})

		s.check("WhatOneHoldsAnotherWaitsFor", func(s *site) {
			for _, pair := range rivals {
				s.try(pair.need, pair.first+" then "+pair.second, func(s *site) {
					first := s.runs(s.submit("alice", pair.first))
					second := s.submit("bob", pair.second)
					s.waits(second)
					s.finish(first.ID)
					s.finish(s.runs(second).ID)
				})
			}
		})

		s.check("HoldsDependenciesAndStartTimesAreKept", func(s *site) {
			held := s.submit("alice", "-h")
			dependent := s.submit("alice", "-W depend=afterok:"+held)
			at := time.Now().Add(8 * time.Second)
			later := s.submit("alice", "-a "+at.Format("200601021504.05"))
			if j := s.runs(later); j.Started < at.Unix() {
				s.t.Errorf("a job for %d started at %d", at.Unix(), j.Started)
			}
			if s.beginnings(held)+s.beginnings(dependent) > 0 {
				s.t.Error("a held job has started")
			}
			s.RunAs("alice", "qrls", held)
			first := s.runs(held)
			s.finish(held)
			second := s.runs(dependent)
			s.finish(dependent)
			if s.mostAtOnce([]job{first, second}) != 1 {
				s.t.Error("a job ran beside the one that it depends on")
			}
		})

		s.check("ArrayKeepsToItsSlotLimit", func(s *site) {
			array := s.submit("alice", "-t 0-3%2")
			var ids []string
			for _, index := range []string{"[0]", "[1]", "[2]", "[3]"} {
				ids = append(ids, strings.Replace(array, "[]", index, 1))
			}
			s.Eventually("the array has begun", func() bool { return s.beginnings(ids[0]) > 0 })
			s.runs(ids[1])
			var jobs []job
			for _, id := range ids {
				jobs = append(jobs, s.runs(id))
				s.finish(id)
			}
			if most := s.mostAtOnce(jobs); most != 2 {
				s.t.Errorf("%d elements ran at once, want 2", most)
			}
		})

		s.check("TorquesOwnLimitsHold", func(s *site) {
			for _, limit := range []string{"queue batch max_running", "queue batch max_user_run", "server max_group_run"} {
				s.Qmgr("set " + limit + " = 2")
				if most := s.mostAtOnce(s.drain(s.submitMany(3, "alice", ""))); most != 2 {
					s.t.Errorf("with %s = 2, %d jobs ran at once", limit, most)
				}
				s.Qmgr("unset " + limit)
			}
		})
	})
}
