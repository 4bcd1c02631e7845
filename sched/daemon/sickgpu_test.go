package daemon

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/gpu"
)

const oneGPU = "nodes=1:ppn=1:gpus=1"

// fourGPUs is the line that lanai gpu-report prints when these of four GPUs are sick.
func fourGPUs(now time.Time, sick ...int) string {
	r := gpu.Report{Source: gpu.FromProbe, Time: now}
	for index, bus := range []uint32{0x04, 0x05, 0x84, 0x85} {
		d := gpu.NewDevice(index)
		if d.PCI, d.Minor, d.Health = gpu.PCIID(0, bus, 0), index, gpu.Healthy; slices.Contains(sick, index) {
			d.Health, d.Cause = gpu.Sick, "row remap failed"
		}
		r.Devices = append(r.Devices, d)
	}
	return r.Varattr()
}

// drawGPUs gives a letter for each GPU of the first node: . free, J held by a job,
// P held by a placeholder, s sick without one, and - out of reach.
func drawGPUs(v *View) string {
	var picture strings.Builder
	for _, g := range v.Cluster.Nodes[0].GPUs {
		switch {
		case len(g.Jobs) > 0:
			picture.WriteByte('J')
		case g.Placeholder != "":
			picture.WriteByte('P')
		case g.Verdict.Condition == gpu.Faulty:
			picture.WriteByte('s')
		case g.Verdict.Condition == gpu.Usable:
			picture.WriteByte('.')
		default:
			picture.WriteByte('-')
		}
	}
	return picture.String()
}

// gpuSite is a site with the one node g1, which has four GPUs.
type gpuSite struct{ *site }

func newGPUSite(t *testing.T, version string, cores int) gpuSite {
	return gpuSite{newSiteOf(t, version, pbssim.Node{Name: "g1", Cores: cores, GPUs: 4})}
}

// eachGPUSite tries each version, with and without a MOM that reports its GPUs.
func eachGPUSite(t *testing.T, cores int, test func(t *testing.T, s gpuSite)) {
	for _, version := range pbssim.Versions() {
		for name, status := range map[string]string{"listed": "", "reported": pbssim.GPUStatus("Tesla K40m", 11519, "Default", "Default", "Default", "Default")} {
			t.Run(version+"/"+name, func(t *testing.T) {
				s := newGPUSite(t, version, cores)
				must(t, s.sim.UpdateNode("g1", func(n *pbssim.Node) { n.GPUStatus = status }))
				test(t, s)
			})
		}
	}
}

func (s gpuSite) sicken(indices ...int) {
	line := fourGPUs(s.now(), indices...)
	must(s.t, s.sim.UpdateNode("g1", func(n *pbssim.Node) { n.Varattr = line }))
}

// becomes waits until lanai shows the GPUs so, and the server agrees about which are taken.
func (s gpuSite) becomes(picture string) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("lanai shows %s, and the server has %v", drawGPUs(s.View()), s.sim.GPUJobs("g1"))
		}
	}()
	s.cycle()
	eventually(s.t, "the GPUs are "+picture, func() bool {
		v := s.View()
		for index, jobs := range s.sim.GPUJobs("g1") {
			if g := v.Cluster.Nodes[0].GPUs[index]; strings.Join(jobs, " ") != strings.Join(g.Jobs, " ")+g.Placeholder {
				return false
			}
		}
		return drawGPUs(v) == picture
	})
}

func (s gpuSite) explains(index int, text string) {
	s.t.Helper()
	s.cycle()
	eventually(s.t, fmt.Sprintf("the verdict on GPU %d says %q", index, text), func() bool {
		return strings.Contains(s.View().NodeDetail("g1").GPUs[index].Verdict.Cause, text)
	})
}

func (s gpuSite) placeholder(index int) string {
	return s.View().Cluster.Nodes[0].GPUs[index].Placeholder
}

func (s gpuSite) startedOnce(ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		if count := s.attr(id, "start_count"); count != "1" {
			s.t.Errorf("job %s has the start count %q", id, count)
		}
	}
}

func TestASickGPUCostsOnlyItself(t *testing.T) {
	eachGPUSite(t, 8, func(t *testing.T, s gpuSite) {
		must(t, s.sim.Set(pbsproto.Set("max_running", "4")))
		s.sicken(0)
		ids := []string{s.submit(oneGPU), s.submit(oneGPU), s.submit(oneGPU + ":shared"), s.submit(oneGPU)}
		s.up()
		s.becomes("PJJJ")
		s.explains(0, "placeholder job "+sched.ShortID(s.placeholder(0)))
		if v := s.View(); len(v.Cluster.Jobs) != 4 || v.Node("g1").Unusable.Cores != 1 || v.Node("g1").Unusable.GPUs != 1 {
			t.Errorf("%d jobs are shown, and %v is unusable", len(v.Cluster.Jobs), v.Node("g1").Unusable)
		}

		t.Log("a restart of lanai keeps the placeholder")
		first := s.placeholder(0)
		s.up()
		if s.becomes("PJJJ"); s.placeholder(0) != first {
			t.Errorf("placeholder %s became %s", first, s.placeholder(0))
		}

		t.Log("it counts against no limit, and goes when the GPU recovers")
		must(t, s.sim.End(s.run("nodes=1"), 0))
		s.sicken()
		s.becomes("JJJJ")
		s.startedOnce(ids...)
	})
}

func TestPlaceholdersAreChargedToNobody(t *testing.T) {
	s := newGPUSite(t, "6.1.3", 8)
	s.sicken(1)
	s.up()
	s.becomes(".P..")
	s.pass(time.Minute)
	s.used(0)
	s.stop()
	s.pass(time.Minute)
	must(t, s.sim.Delete(s.placeholder(1)))
	s.up()
	s.becomes(".P..")
	s.used(0)
	if _, runs := loggedUsage(t, s.dir); runs < 2 || strings.Contains(s.logged.String(), "something else") {
		t.Errorf("Torque logged %d runs, or lanai took them for another scheduler's", runs)
	}
}

func TestAJobWithAPlaceholdersNameIsAJobLikeAnyOther(t *testing.T) {
	s := newGPUSite(t, "6.1.3", 8)
	s.up()
	id := s.submitJob(pbssim.Job{Name: "lanai-sick-gpu", Resources: "nodes=1:ppn=2"})
	s.cycle()
	s.reaches(id, "R")
	s.pass(time.Minute)
	must(t, s.sim.End(id, 0))
	s.used(120)
}

func TestEveryPatternOfSickGPUs(t *testing.T) {
	eachGPUSite(t, 8, func(t *testing.T, s gpuSite) {
		s.up()
		for _, picture := range []string{
			"P...", "PP..", ".P..", "P.P.", "..P.", ".PP.", "PPP.", "PP.s", ".P.s", "P.ss", "P..s", "...s", "..ss", ".sss", "ssss", "....",
		} {
			var sick []int
			for index, c := range picture {
				if c != '.' {
					sick = append(sick, index)
				}
			}
			s.sicken(sick...)
			s.becomes(picture)
			if sound := 4 - len(sick); sound > 0 {
				id := s.run(fmt.Sprint("nodes=1:gpus=", sound))
				s.becomes(strings.ReplaceAll(picture, ".", "J"))
				s.startedOnce(id)
				must(t, s.sim.End(id, 0))
			}
		}
	})
}

// The scheduler is given no time to finish a change before the next event comes.
func TestPlaceholdersAmidRandomEvents(t *testing.T) {
	eachGPUSite(t, 8, func(t *testing.T, s gpuSite) {
		random := rand.New(rand.NewPCG(12, uint64(len(t.Name()))))
		var ids []string
		s.sicken()
		s.up()
		for range 120 {
			switch event := random.IntN(20); {
			case event < 7:
				ids = append(ids, s.submit(fmt.Sprintf("nodes=1:ppn=%d:gpus=%d", 1+random.IntN(3), 1+random.IntN(2))))
			case event < 14 && len(ids) > 0:
				_ = s.sim.Delete(ids[0]) // it may have run out of time
				ids = ids[1:]
			case event < 19:
				s.sicken(random.Perm(4)[:random.IntN(3)]...)
			default:
				s.up()
			}
			s.pass(5 * time.Second)
			s.cycle()
		}
		for _, id := range ids {
			_ = s.sim.Delete(id)
		}
		for picture, sick := range map[string][]int{".P..": {1}, "....": nil} {
			eventually(t, "the GPUs are "+picture, func() bool {
				s.pass(time.Minute) // a pause after a failure may have to run out
				s.sicken(sick...)
				s.cycle()
				return drawGPUs(s.View()) == picture && len(s.sim.JobIDs("QHRE")) == len(sick)
			})
		}
	})
}

func TestAGPUFallsSickUnderAJob(t *testing.T) {
	eachGPUSite(t, 8, func(t *testing.T, s gpuSite) {
		s.sicken()
		s.up()
		first := s.run(oneGPU)
		s.sicken(0)
		s.cycle()
		second, third := s.run(oneGPU), s.submit("nodes=1:gpus=3")
		s.becomes("JJ..")
		must(t, s.sim.End(first, 0), s.sim.End(second, 0))
		s.becomes("PJJJ")
		s.startedOnce(first, second, third)
	})
}

func TestAFullNodeGivesItsNextCoreToThePlaceholder(t *testing.T) {
	eachGPUSite(t, 3, func(t *testing.T, s gpuSite) {
		s.sicken()
		s.up()
		one, two := s.run("nodes=1"), s.run("nodes=1:ppn=2")
		s.sicken(0)
		s.explains(1, "needs 1 core free")
		next := s.submit(oneGPU)
		s.submit("nodes=1")
		must(t, s.sim.End(one, 0))
		s.becomes("P...")
		must(t, s.sim.End(two, 0))
		s.becomes("PJ..")
		s.startedOnce(next)
	})
}

func TestAPlaceholderGivesWayToAWholeNodeJob(t *testing.T) {
	s := newGPUSite(t, "4.2.10", 4)
	s.sicken(0)
	s.up()
	s.becomes("P...")
	whole := s.run("nodes=1:ppn=4")
	s.submit(oneGPU)
	must(t, s.sim.End(whole, 0))
	s.becomes("PJ..")
}

func TestAnOfflineNodeDrains(t *testing.T) {
	s := newGPUSite(t, "6.1.3", 4)
	s.sicken(0)
	s.up()
	s.becomes("P...")
	must(t, s.sim.UpdateNode("g1", func(n *pbssim.Node) { n.State = "offline" }))
	s.becomes("s---")
}

func TestAPlaceholderOutlastsARestartOfTheServer(t *testing.T) {
	eachGPUSite(t, 8, func(t *testing.T, s gpuSite) {
		s.sicken(0)
		s.up()
		s.becomes("P...")
		s.pass(time.Minute)
		must(t, s.sim.Restart())
		id := s.submit("nodes=1:gpus=3")
		eventually(t, "the server is read again", func() bool { return s.Refresh(t.Context()) == nil })
		s.becomes("PJJJ")
		s.startedOnce(id)
	})
}

func TestAPlaceholderThatWasLeftInAQueueIsRemoved(t *testing.T) {
	s := newGPUSite(t, "6.1.3", 8)
	s.submitJob(pbssim.Job{User: "daemon", Name: "lanai-sick-gpu", Resources: oneGPU})
	s.up()
	eventually(t, "it is gone", func() bool { return len(s.sim.JobIDs("QHR")) == 0 })
}

func TestWithoutAPlaceholderTheVerdictSaysWhy(t *testing.T) {
	for why, prepare := range map[string]func(gpuSite){
		"monitor mode":         func(s gpuSite) { s.options.Monitor = true },
		"turned off":           func(s gpuSite) { s.settings = `placeholder_user = "off"` },
		"job_exclusive_on_use": func(s gpuSite) { must(s.t, s.sim.Set(pbsproto.Set("job_exclusive_on_use", "True"))) },
	} {
		t.Run(why, func(t *testing.T) {
			s := newGPUSite(t, "6.1.3", 8)
			s.sicken(1)
			prepare(s)
			s.up()
			s.explains(2, why)
			if s.becomes(".s--"); len(s.sim.JobIDs("QHRC")) > 0 {
				t.Errorf("jobs were made: %v", s.sim.JobIDs("QHRC"))
			}
		})
	}
}

func TestARefusedPlaceholderIsTriedAgainLater(t *testing.T) {
	s := newGPUSite(t, "6.1.3", 8)
	id := s.submit(oneGPU)
	client := pbsproto.New(s.sim.Config())
	defer client.Close()
	must(t, client.Manage(t.Context(), pbsproto.CommandSet, pbsproto.KindQueue, "batch", pbsproto.Set("enabled", "False")))
	s.sicken(1)
	s.up()
	s.explains(2, "queue batch refused a job of the user daemon")
	s.becomes("Js--")
	s.startedOnce(id)
	must(t, s.sim.AddQueue("other"))
	s.becomes("Js--")
	s.pass(time.Minute)
	s.becomes("JP..")
}
