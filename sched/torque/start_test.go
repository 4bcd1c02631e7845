package torque_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/rm"
)

var reportedGPUs = pbssim.Node{Name: "n1", Cores: 8, GPUs: 3, GPUStatus: pbssim.GPUStatus("Tesla K40m", 11519, "Default", "Default", "Default")}

func TestALostReplyNeverStacksSharedJobs(t *testing.T) {
	for _, samePlan := range []bool{true, false} {
		t.Run(fmt.Sprint("same plan ", samePlan), func(t *testing.T) {
			s := simulate(t, "4.2.10", reportedGPUs)
			first, second := s.submit(oneGPU+":shared"), s.submit(oneGPU+":shared")
			c := s.read()
			starts := s.plan(c).Starts
			s.server.CutReply(pbssim.RunJob, 0)
			if samePlan {
				s.start(c, starts...)
			} else {
				sent, answer := make(chan struct{}), make(chan struct{})
				s.server.Before(func(kind pbssim.Request, id string) {
					if kind == pbssim.RunJob && id == first {
						close(sent)
						<-answer
					}
				})
				results := s.driver.Start(t.Context(), c, starts[:1])
				<-sent
				c = s.read()
				close(answer)
				s.wantOutcome(<-results, rm.Unknown)
				s.force(c, second, "n1")
			}
			s.cycle()
			if got := s.server.GPUJobs("n1"); !slices.Equal(got[0], []string{first}) || !slices.Equal(got[1], []string{second}) {
				t.Errorf("the GPUs are used by %v", got)
			}
		})
	}
}

func TestAHoldCountsWhileAStartWaitsItsTurn(t *testing.T) {
	s := simulate(t, "6.1.3", pbssim.Node{Name: "n1", Cores: 1, GPUs: 1}, pbssim.Node{Name: "n2", Cores: 1, GPUs: 1})
	one, other := s.submit(oneGPU+":shared"), s.submit(oneGPU+":shared")
	rival := map[string]string{one: other, other: one}
	var once sync.Once
	s.server.Before(func(kind pbssim.Request, id string) {
		if kind == pbssim.RunJob {
			once.Do(func() {
				time.Sleep(50 * time.Millisecond) // lets the other start get as far as it can
				_ = s.server.Hold(rival[id])
			})
		}
	})
	if started := s.cycle(); len(started) != 1 {
		t.Errorf("started %v", started)
	}
}

func TestAnInteractiveJobIsTakenOffAnothersGPU(t *testing.T) {
	s := simulate(t, "4.2.10", twoNodes...)
	s.harmExpected = true
	first := s.submit(oneGPU)
	s.wantStarted(first)
	s.must(s.driver.Suspend(t.Context(), first))
	s.must(s.driver.Resume(t.Context(), first))
	// The server makes every interactive job not rerunnable.
	second := s.submitJob(pbssim.Job{Resources: oneGPU, Attrs: pbsproto.Attrs{pbsproto.Set("interactive", "True"), pbsproto.Set("Rerunable", "False")}})
	s.wantOutcome(s.force(s.read(), second, "n1"), rm.NodeFailed, "n1")
	if got := s.server.GPUJobs("n1")[0]; !slices.Equal(got, []string{first}) {
		t.Errorf("the GPU is used by %v", got)
	}
}

// Before 6.1 the limit shows nowhere, and on 2.5 each start beyond it leaks its cores.
func TestASlotLimitIsLearnedFromItsFirstRefusal(t *testing.T) {
	for _, version := range []string{"2.5.13", "4.2.10"} {
		s := simulate(t, version, pbssim.Node{Name: "n1", Cores: 3}, pbssim.Node{Name: "n2", Cores: 3}, pbssim.Node{Name: "n3", Cores: 3})
		s.harmExpected = true
		s.must(s.server.Set(pbsproto.Set("moab_array_compatible", "False")))
		array := s.submitJob(pbssim.Job{Array: "0-7%2"})
		if queued := s.server.JobIDs("Q"); len(queued) != 8 {
			t.Fatalf("only %v are queued", queued)
		}
		for range 3 {
			c := s.refresh()
			s.start(c, s.plan(c).Starts...)
			s.reader.Forget()
		}
		if running, asked := s.server.JobIDs("R"), s.server.Requests()[pbssim.RunJob]; len(running) != 2 || asked != 3 {
			t.Errorf("%s: %v run after %d requests", version, running, asked)
		}
		if j := s.read().Job(strings.Replace(array, "[]", "[7]", 1)); j.ArraySlots != 2 || j.State != sched.Waiting {
			t.Errorf("%s: the last element is %+v", version, j.Job)
		}
		s.must(s.server.End(s.server.JobIDs("R")[0], 0))
		if started := s.cycle(); len(started) != 1 {
			t.Errorf("%s: one end let %v start", version, started)
		}
	}
}
