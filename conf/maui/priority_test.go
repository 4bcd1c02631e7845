package maui

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/planner"
)

const exampleNow = sched.Time(1798900145)

// examplePriorities plans four waiting jobs on six nodes of 8 cores and 32 GB, with the
// history that the real Maui had, and returns each job's priority.
func examplePriorities(policy *sched.Policy) map[string]float64 {
	snapshot := &sched.Snapshot{Now: exampleNow, Queues: []*sched.Queue{{Name: "batch"}}}
	ledger := fairshare.NewLedger(policy.Fairshare)
	for i := range 6 {
		snapshot.Nodes = append(snapshot.Nodes, &sched.Node{Name: fmt.Sprint("n00", i+1), Capacity: sched.Resources{Cores: 8, Memory: 32 * sched.GB}})
	}
	for i, job := range []struct {
		owner     sched.Owner
		coreHours []float64 // by day, newest first
		part      sched.Part
		walltime  sched.Duration
	}{
		{sched.Owner{User: "alice", Group: "chem", Account: "grant1"}, []float64{100, 200, 0, 1000}, sched.Part{Tasks: 2, Task: sched.Resources{Cores: 4, Memory: 32 * sched.GB}}, 2 * sched.Hour},
		{sched.Owner{User: "bob", Group: "chem"}, []float64{0, 200, 400}, sched.Part{Tasks: 1, Task: sched.Resources{Cores: 2}}, sched.Minute},
		{sched.Owner{User: "carol", Group: "phys"}, []float64{100, 0, 400}, sched.Part{Tasks: 3, Task: sched.Resources{Cores: 1}}, 10 * sched.Hour},
		{sched.Owner{User: "dave", Group: "phys"}, nil, sched.Part{Tasks: 1, Task: sched.Resources{Cores: 8}}, 10 * sched.Minute},
	} {
		for age, hours := range job.coreHours {
			at := exampleNow - sched.Time(age)*sched.Time(sched.Day)
			ledger.Charge(job.owner, sched.Usage{Cost: hours * 3600}, at, at+1)
		}
		snapshot.Jobs = append(snapshot.Jobs, &sched.Job{
			ID: strconv.Itoa(84 + i), User: job.owner.User, Group: job.owner.Group, Account: job.owner.Account, Queue: "batch",
			Request:   sched.Request{Parts: []sched.Part{job.part}, Walltime: job.walltime},
			Submitted: exampleNow - 23, Eligible: exampleNow - 23,
		})
	}
	if policy.Rules[sched.Credential{Kind: sched.QOS, Name: "high"}] != nil {
		snapshot.Jobs[3].QOS = "high"
	}
	plan := planner.New(policy).Plan(snapshot, ledger)
	priorities := map[string]float64{}
	for _, j := range snapshot.Jobs {
		priorities[j.ID] = plan.Priority(j).Total
	}
	return priorities
}

func TestImportedFormula(t *testing.T) {
	r := importText(t, `FSPOLICY DEDICATEDPS
		FSINTERVAL 24:00:00
		FSDEPTH 2
		FSWEIGHT 2
		FSUSERWEIGHT 3
		FSGROUPWEIGHT 50
		QUEUETIMEWEIGHT 0
		PROCWEIGHT 10
		USERCFG[alice] FSTARGET=10 PRIORITY=999
		USERCFG[bob] FSTARGET=50`)
	// Over two days alice has used 50% and bob 33.33%. alice is at 2*3*-40 + 80, raised to 1.
	want := map[string]float64{"84": 1, "85": 2*3*(50-100.0/3) + 20, "86": 30, "87": 80}
	for id, got := range examplePriorities(r.Config.Policy) {
		if math.Abs(got-want[id]) > 1e-6 {
			t.Errorf("job %s: got %g, want %g", id, got, want[id])
		}
	}
}

func TestSamePrioritiesAsRealMaui(t *testing.T) {
	for _, path := range shared(t, "maui/outputs/example?.cfg") {
		policy := mustImport(t, path).Config.Policy
		got := examplePriorities(policy)
		printed, err := os.ReadFile(strings.TrimSuffix(path, ".cfg") + "-diagnose-p.txt")
		if err != nil {
			t.Fatal(err)
		}
		compared := 0
		for line := range strings.Lines(string(printed)) {
			var id string
			var want float64
			if n, _ := fmt.Sscan(line, &id, &want); n < 2 {
				continue
			}
			if policy.Priority.AtLeastOne { // Maui prints the total before raising it
				want = max(want, 1)
			}
			if id == "86" { // Maui counts no nodes for nodes=3 without ppn, as the import warns
				want += 3 * policy.Priority.Size.Weight * policy.Priority.Nodes.Weight
			}
			if compared++; math.Round(got[id]) != want {
				t.Errorf("%s, job %s: got %g, want %g", path, id, got[id], want)
			}
		}
		if compared != len(got) {
			t.Errorf("%s: compared %d jobs", path, compared)
		}
	}
}
