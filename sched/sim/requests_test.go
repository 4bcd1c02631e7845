package sim

import (
	"fmt"
	"strings"
	"testing"

	"lanai/conf"
	"lanai/sched/torque/request"
)

func TestAVariantReadsLoggedRequestsInItsOwnWay(t *testing.T) {
	var log strings.Builder
	for i, asked := range []string{"Resource_List.reqattr=a", "Resource_List.reqattr=b x=TYPO:1", "Resource_List.nodes=3", "Resource_List.deadline=9"} {
		fmt.Fprintf(&log, "03/01/2024 10:00:00;E;%d.h;user=a queue=q ctime=1709287200 start=1709287200 exec_host=n/0-2 %s end=1709287260\n", i+1, asked)
	}
	trace := mustRead(t, log.String())
	replay := func(settings string) (*Run, []string) {
		config, err := conf.Parse([]byte(settings))
		if err != nil {
			t.Fatal(err)
		}
		run, err := Variant{"v", config}.Replay(t.Context(), trace, Options{})
		if err != nil {
			t.Fatal(err)
		}
		var refused []string
		for _, o := range run.Outcomes {
			if o.Fate == CannotRun {
				refused = append(refused, o.Job.ID)
			}
		}
		return run, refused
	}
	run, refused := replay("[requests]\nexact_nodes = false\nignore = ['reqattr']\nignore_unknown = true")
	same(t, run.BlockedWords, []request.WordCount{})
	same(t, refused, nil)

	run, refused = replay("")
	same(t, run.BlockedWords, []request.WordCount{{Word: "reqattr", Jobs: 2, First: "1.h"}, {Word: "typo", Jobs: 1, First: "2.h"}})
	same(t, refused, []string{"1.h", "2.h", "3.h"})
	if text := strings.Join(run.remarks(), "\n"); !strings.Contains(text, "the word reqattr would block 2 jobs (first: 1.h)") {
		t.Error(text)
	}
}
