package torque_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lanai/sched/rm"
)

// form is one way of asking, and how many GPUs it must give in all. A # stands for a
// random count of GPUs, and a % for one of cores.
type form struct {
	options string
	gpus    int // for each #, or in all if there is none
}

var forms = []form{
	{"", 0},
	{"-l nodes=3", 0},
	{"-l nodes=1:ppn=%:gpus=#", 1},
	{"-l nodes=1:ppn=12:gpus=#,mem=20gb", 1},
	{"-l nodes=2:ppn=%:gpus=#,pmem=1gb", 2},
	{"-l nodes=1:ppn=%:gpus=#:shared", 1},
	{"-l nodes=1:gpus=#:exclusive_process:reseterr", 1},
	{"-l nodes=g2:ppn=2:gpus=#+g10:ppn=%", 1},
	{"-l nodes=g1:ppn=%+g10:gpus=#", 1},
	{"-l nodes=g2:ppn=2:gpus=1+g2:ppn=2:gpus=1+c1", 2},
	{"-l nodes=1:gpus=#+2:ppn=%,mem=12gb", 1},
	{"-l nodes=c1:ppn=%+2:ppn=4:gpus=#", 2},
	{"-l procs=10,mem=10gb", 0},
	{"-l procs=4,tpn=2", 0},
	{"-l procs=5,gpus=1", 5},
	{"-l ncpus=%", 0},
	{"-l ncpus=%,gpus=#", 1},
	{"-l gpus=#", 1},
	{"-l gpus=#:a100:shared", 1},
	{"-l nodes=2:ppn=%,gpus=#", 2},
	{"-l gres=gpus:#", 1},
	{"-W x=GPUS:#", 1},
	{"-l nodes=1:gpus=# -W x=GPUMODEL:a100", 1},
	{"-l nodes=1:gpus=# -W x=GPUMEM:40gb", 1},
	{"-l nodes=1:gpus=#,hostlist=g1+g2,feature=a100", 1},
	{"-l nodes=1:gpus=# -n", 1},
	{"-l nodes=1:ppn=%,naccesspolicy=singlejob", 0},
	{"-L tasks=2:lprocs=%:gpus=#:memory=8gb", 2},
	{"-L tasks=4:lprocs=%:gpus=1:maxtpn=2", 4},
	{"-L tasks=1:lprocs=%:gpus=#:usecores", 1},
	{"-L tasks=3:lprocs=2:usecores", 0},
	{"-L tasks=2:lprocs=%:usecores:gpus=3", 6},
	{"-L tasks=1:lprocs=%:usethreads:gpus=#", 1},
	{"-L tasks=1:lprocs=2:place=core=4:gpus=#", 1},
	{"-L tasks=1:lprocs=1:place=thread=8", 0},
	{"-L tasks=1:lprocs=%:place=socket:gpus=#", 1},
	{"-L tasks=2:lprocs=%:place=numanode", 0},
	{"-L tasks=2:lprocs=%:place=node:gpus=#", 2},
	{"-L tasks=1:lprocs=all:place=node:gpus=#", 1},
	{"-L tasks=1:lprocs=%:gpus=# -L tasks=2:lprocs=2:usecores", 1},
}

func (f form) draw(random *rand.Rand) form {
	gpus := 1 + random.IntN(3)
	if strings.Contains(f.options, "#") {
		f.gpus *= gpus
	}
	f.options = strings.NewReplacer("#", strconv.Itoa(gpus), "%", strconv.Itoa(1+random.IntN(4))).Replace(f.options)
	return f
}

// LANAI_SEED gives this test another seed.
func TestRandomJobsOpenExactlyTheirOwnGPUs(t *testing.T) {
	const jobs, waiting = 200, 12
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("LANAI_SEED"), "1"), 10, 64)
	eachCgroupCluster(t, []string{"g10", "g1", "g2", "c1"}, func(t *testing.T, s *cgroupCluster) {
		random := rand.New(rand.NewPCG(seed, 12))
		asked, running := map[string]form{}, map[string]bool{}
		owners, sickGPU := map[rm.GPU]string{}, rm.GPU{Node: "g2", Index: random.IntN(4)}
		var ended, requeues, besideSick, afterRecovery int
		for round := 0; ended < jobs; round++ {
			for len(asked) < jobs && len(asked)-ended-len(running) < waiting {
				f := forms[len(asked)%len(forms)]
				if len(asked) >= len(forms) {
					f = forms[random.IntN(len(forms))]
				}
				f = f.draw(random)
				asked[s.qsub(f.options)] = f
			}
			sick := ended >= jobs/4 && ended < jobs*3/4
			if wasSick := s.read().Node("g2").Unusable.GPUs > 0; sick && (!wasSick || round%20 == 0) {
				s.report("g2", sicken(sickGPU.Index))
			} else if !sick && wasSick {
				s.report("g2", nil)
			}

			// cycle fails the test if a start is refused.
			for _, id := range s.cycle() {
				running[id] = true
				var got []rm.GPU
				for host, indices := range s.opened(id) {
					for _, index := range indices {
						got = append(got, rm.GPU{Node: host, Index: index})
					}
				}
				slices.SortFunc(got, func(a, b rm.GPU) int { return cmp.Or(strings.Compare(a.Node, b.Node), a.Index-b.Index) })
				if believed := s.read().Job(id).GPUs; len(got) != asked[id].gpus || !slices.Equal(got, believed) {
					t.Fatalf("job %s (%s) may open %v, and lanai believes %v", id, asked[id].options, got, believed)
				}
				for _, g := range got {
					switch {
					case owners[g] != "" || sick && g == sickGPU:
						t.Fatalf("job %s (%s) may open %s, which is sick or is job %q's", id, asked[id].options, g, owners[g])
					case sick && g.Node == sickGPU.Node:
						besideSick++
					case g == sickGPU && ended >= jobs*3/4:
						afterRecovery++
					}
					owners[g] = id
				}
			}
			if len(running) == 0 {
				for _, j := range s.read().Jobs {
					t.Errorf("job %s (%s) does not start on the empty cluster: %s", j.ID, j.Asked, j.Blocked.Text)
				}
				t.FailNow()
			}

			var deleted, requeued []string
			for _, id := range slices.Sorted(maps.Keys(running)) {
				switch dice := random.IntN(10); {
				case dice < 4:
					deleted, ended = append(deleted, id), ended+1
				case dice < 5:
					requeued, requeues = append(requeued, id), requeues+1
				default:
					continue
				}
				delete(running, id)
				maps.DeleteFunc(owners, func(_ rm.GPU, owner string) bool { return owner == id })
			}
			s.stop(deleted, requeued)
			c := s.read()
			for _, n := range c.Nodes {
				if leaked, err := c.LeakedGPUs(t.Context(), s.client, n); leaked > 0 || err != nil {
					t.Fatalf("%d GPUs of %s have leaked (%v), after %v were deleted and %v requeued", leaked, n.Name, err, deleted, requeued)
				}
			}
		}
		summary := fmt.Sprintf("%d requeues; %d GPUs given beside the sick one, and that one %d times after it recovered", requeues, besideSick, afterRecovery)
		if t.Log(summary); min(requeues, besideSick, afterRecovery) == 0 {
			t.Error("the run left a case out")
		}
		s.wantOpens(s.qsub("-l nodes=3:ppn=16:gpus=4"), "g10:[0 1 2 3] g1:[0 1 2 3] g2:[0 1 2 3]")
	})
}
