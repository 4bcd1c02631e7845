package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// Maui's vocabulary: each resource that it reads from Torque, and each key of -W x=.
var (
	mauiSizes = strings.Fields(`nodes=1 nodes=2 nodes=3 nodes=5 nodes=12 nodes=1:ppn=1 nodes=1:ppn=4 nodes=2:ppn=2 nodes=3:ppn=8
		nodes=5:ppn=2 nodes=2:fast nodes=1:ppn=2:slow nodes=n002 nodes=n001:ppn=2+n002:ppn=2 nodes=1:ppn=2+1:ppn=4
		ncpus=1 ncpus=4 host=n003`)
	mauiResources = strings.Fields(`walltime=10:00 walltime=1:00:00:00 mem=200mb pmem=100mb vmem=2gb pvmem=1gb file=10mb
		cput=10:00 pcput=10:00 opsys=linux software=matlab`)
	mauiExtensions = [][]string{
		{"ADVRES", "ADVRES:mine.0.0", "ADVRES:mine"},
		{"DDISK:10"},
		{"DISTPOLICY:RR"},
		{"DMEM:64", "DMEM=64"},
		strings.Fields(`FLAGS:ADVRES FLAGS:ADVRES:mine.0.0 FLAGS:BENCHMARK FLAGS:BACKFILL FLAGS:SPAN FLAGS:NOQUEUE FLAGS:RESMAP
			FLAGS:SHAREDRESOURCES FLAGS:BYNAME FLAGS:BESTEFFORT FLAGS:RESTARTABLE FLAGS:PREEMPTEE FLAGS:PREEMPTOR FLAGS:DEDICATEDNODE
			FLAGS:PRESTART FLAGS:NASINGLETASK FLAGS:SPVIOLATION FLAGS:IGNNODEPOLICIES FLAGS:GLOBALQUEUE`),
		{"GEOMETRY:{(0)(1)}"},
		{"HOSTLIST:n002", "HOSTLIST:n001:n002", "HOSTLIST:n001:n002:n003"},
		{"MFEATURE:io", "MFEATURE:fast"},
		{"MMEM:>=64", "MMEM:=64"},
		{"NACCESSPOLICY:SHARED", "NACCESSPOLICY:SINGLEJOB", "NACCESSPOLICY:SINGLETASK", "NACCESSPOLICY:SINGLEUSER", "NACCESSPOLICY:DEDICATED"},
		{"NALLOCPOLICY:MINRESOURCE", "NALLOCPOLICY:CPULOAD"},
		strings.Fields(`NODESET:ONEOF:FEATURE NODESET:ONEOF:FEATURE:fast:slow NODESET:ANYOF:FEATURE:fast:slow
			NODESET:FIRSTOF:FEATURE:slow:fast NODESET:ONEOF:MEMORY NODESET:ONEOF:PROCSPEED`),
		{"PARTITION:a", "PARTITION:b", "PARTITION:a:b", "PARTITION:ALL"},
		{"PREF(FEATURE:fast)"},
		{"QOS:high", "QOS:never"},
		{"QUEUEJOB:TRUE", "QUEUEJOB:FALSE"},
		{"SGE:1:display"},
		{"SID:grid"},
		{"SJID:grid.7"},
		{"TPN:1", "TPN:2", "TPN:4"},
		{"TRL:2", "TRL:2:4"},
	}
)

// drawRequest returns qsub's options for a size, up to two resources and up to two keys.
func drawRequest(r *rand.Rand) string {
	resources := []string{mauiSizes[r.IntN(len(mauiSizes))]}
	for _, i := range r.Perm(len(mauiResources))[:r.IntN(3)] {
		resources = append(resources, mauiResources[i])
	}
	options, separator := "-l "+strings.Join(resources, ","), " -W x="
	for _, i := range r.Perm(len(mauiExtensions))[:min(r.IntN(4), 2)] {
		options, separator = options+separator+mauiExtensions[i][r.IntN(len(mauiExtensions[i]))], ";"
	}
	return options
}

// exceptions are the requests that Maui starts and lanai does not. Each contradicts itself, and Maui drops a part of it.
var exceptions = map[string]string{
	"-l nodes=1:ppn=4 -W x=HOSTLIST:n002;ADVRES:mine.0.0":                     "the listed host is outside the reservation",
	"-l host=n003 -W x=HOSTLIST:n002;QUEUEJOB:FALSE":                          "it names two different hosts for one task",
	"-l nodes=1:ppn=2:slow,opsys=linux,pcput=10:00 -W x=MMEM:=64;MFEATURE:io": "no node is both slow and io",
	"-l nodes=2,software=matlab,pvmem=1gb -W x=MFEATURE:io;HOSTLIST:n002":     "the listed host is not io",
}

// Maui is asked only about the requests that lanai has not started.
func TestWhatMauiStartsLanaiStarts(t *testing.T) {
	const seed, count, batchSize = 1, 300, 20
	if os.Getenv("MAUI_PREFIX") == "" {
		t.Skip("set MAUI_PREFIX to a Maui that is built against Torque 6.1")
	}
	eachTorque(t, switchingLayout, func(s *site) {
		if !s.has(torque6) {
			s.t.Skip("Maui is built against Torque 6.1")
		}
		random := rand.New(rand.NewPCG(seed, 0))
		var requests []string
		for len(requests) < count {
			if options := drawRequest(random); !slices.Contains(requests, options) {
				requests = append(requests, options)
			}
		}
		stop, withheld := s.serveImported(switchingCfg), map[string]string{}
		for batch := range slices.Chunk(requests, batchSize) {
			s.tryOnLanai(batch, withheld)
		}
		stop()

		peer := &maui{site: s}
		for _, options := range slices.Sorted(maps.Keys(withheld)) {
			switch hosts := peer.try(options); {
			case hosts == "":
				s.t.Logf("neither starts %s", options)
			case exceptions[options] == "":
				s.t.Errorf("Maui starts %s on %s, and %s", options, hosts, withheld[options])
			default:
				s.t.Logf("only Maui starts %s, on %s: %s", options, hosts, exceptions[options])
			}
		}
		s.t.Logf("lanai starts %d of %d", count-len(withheld), count)
	})
}

// tryOnLanai runs short jobs until only blocked ones are left, and adds those to withheld with their reasons.
func (s *site) tryOnLanai(requests []string, withheld map[string]string) {
	var ids []string
	for _, options := range requests {
		ids = append(ids, s.Qsub("alice", "true", strings.Fields(options)...))
	}
	var jobs []job
	s.Eventually("each job has run or is blocked", func() bool {
		jobs = s.qstat(ids...)
		left := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.State == "C" })
		return !slices.ContainsFunc(left, func(j job) bool { return !j.explained() }) &&
			s.lacks(s.Run(lanai, "showq"), []string{fmt.Sprintf(`Active Jobs: 0 +Idle Jobs: 0 +Blocked Jobs: %d\b`, len(left))}) == ""
	})
	for i, j := range jobs {
		if j.State != "C" {
			withheld[requests[i]] = j.Comment
			s.Run("qdel", j.ID)
		} else if j.Hosts == "" {
			s.t.Errorf("%s has ended without running", requests[i])
		}
	}
}

// maui is a real Maui, which is started again whenever a request has crashed it.
type maui struct {
	*site
	alive atomic.Bool
}

func (m *maui) ensureRunning() {
	const home = "/var/spool/maui"
	if m.alive.Swap(true) {
		return
	}
	must(m.t, os.RemoveAll(m.Path(home)))
	for _, file := range []string{"log/maui.log", "spool/empty", "stats/empty", "maui-private.cfg"} {
		m.WriteFile(home+"/"+file, "")
	}
	m.WriteFile(home+"/maui.cfg", switchingCfg)
	p := m.Spawn("root", "env", "MAUIHOMEDIR="+home, filepath.Join(os.Getenv("MAUI_PREFIX"), "sbin/maui"), "-d")
	go func() {
		_ = p.Wait() // it never ends well
		m.alive.Store(false)
	}()
	if !m.runsAPlainJob() {
		m.t.Fatal("Maui does not run")
	}
}

// runsAPlainJob reports whether Maui lives to run one, which shows that it has been through a cycle.
func (m *maui) runsAPlainJob() bool {
	id := m.Qsub("bob", "true")
	j := m.until(id, "has ended", func(j job) bool { return j.State == "C" || j.State == "Q" && !m.alive.Load() })
	return j.State == "C"
}

// try returns what Maui gives a request on the empty cluster, or "" if it has not started it within two cycles.
func (m *maui) try(options string) string {
	m.ensureRunning()
	id := m.Qsub("alice", "true", strings.Fields(options)...)
	for range 2 {
		if !m.runsAPlainJob() || m.qstat(id)[0].Started != 0 {
			break
		}
	}
	if m.qstat(id)[0].Started == 0 {
		_ = m.Command("root", "qdel", id).Run() // Maui may have cancelled it
	}
	if j := m.until(id, "has ended", func(j job) bool { return j.State == "C" }); j.Started != 0 {
		return j.holdings()
	}
	return ""
}
