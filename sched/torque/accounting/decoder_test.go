package accounting

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestARequeueIsTimedAcrossSummerTime(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	back, forward := time.Date(2026, 10, 25, 1, 0, 0, 0, time.UTC), time.Date(2026, 3, 29, 1, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		reader       *time.Location
		start, rerun time.Time
	}{
		"before the clocks go back":    {berlin, back.Add(-40 * time.Minute), back.Add(-30 * time.Minute)},
		"after they have gone back":    {berlin, back.Add(10 * time.Minute), back.Add(30 * time.Minute)},
		"across going back":            {berlin, back.Add(-10 * time.Minute), back.Add(10 * time.Minute)},
		"long after going back":        {berlin, back.Add(-5 * time.Hour), back.Add(5 * time.Hour)},
		"across going forward":         {berlin, forward.Add(-10 * time.Minute), forward.Add(10 * time.Minute)},
		"read in another zone":         {time.UTC, back.Add(-5 * time.Hour), back.Add(-4 * time.Hour)},
		"across it, from another zone": {time.UTC, back.Add(-10 * time.Minute), back.Add(10 * time.Minute)},
	} {
		const layout = "01/02/2006 15:04:05"
		log := fmt.Sprintf("%s;S;7.head;"+fields+"\n%s;R;7.head;\n", c.start.In(berlin).Format(layout), c.start.Unix(), c.rerun.In(berlin).Format(layout))
		runs, _, err := ReadRuns(strings.NewReader(log), c.reader)
		if err != nil || len(runs) != 1 || int64(runs[0].End) != c.rerun.Unix() {
			t.Errorf("%s: %+v, %v; want an end at %d", name, runs, err, c.rerun.Unix())
		}
	}
}

func TestUsersTextIsNotTakenForFields(t *testing.T) {
	forged := strings.TrimSpace(line(800, Ended, "9.head", "user=bob queue=q start=1 owner=bob@head exec_host=a/0-63 end=800 Exit_status=0"))
	honest := fmt.Sprintf(fields, 500)
	next := line(950, Ended, "8.head", honest+"end=950 Exit_status=0")
	for name, text := range map[string]string{
		"an end":             honest + "Resource_List.other=x end=9223372036854775807\ny ",
		"a start":            honest + "Resource_List.other=x start=4000000000 ",
		"a wide space":       honest + "Resource_List.other=x\u00a0queue=q\u2003start=1\texec_host=a/0-99 ",
		"cheaper facts":      honest + "Resource_List.other=x queue=q start=899 owner=alice@head exec_host=a/0 ",
		"a record":           strings.Replace(honest, "p1", "x\n"+forged+"\ny", 1),
		"an unended record":  strings.Replace(honest, "p1", "x\n"+forged, 1),
		"a record, later on": honest + "Resource_List.other=x\n" + forged + " ",
	} {
		got, skipped := summary(t, line(900, Ended, "7.head", text+"end=900 Exit_status=0")+next)
		want := []string{
			"7.head alice/gpu 500-900 exit 0 requeued false: 4 cores, 2 GPUs, 4gb memory",
			"8.head alice/gpu 500-950 exit 0 requeued false: 4 cores, 2 GPUs, 4gb memory",
		}
		if !slices.Equal(got, want) || skipped != 0 {
			t.Errorf("%s: %d skipped, and\n%s", name, skipped, strings.Join(got, "\n"))
		}
	}
}

func TestARecordCutShortHidesNoOther(t *testing.T) {
	log := line(400, Started, "6.head", "user=alice group=chem account=") + line(900, Ended, "7.head", fmt.Sprintf(fields, 500)+"end=900 Exit_status=0")
	if got, _ := summary(t, log); len(got) != 1 || !strings.HasPrefix(got[0], "7.head") {
		t.Errorf("the runs are %q", got)
	}
}
