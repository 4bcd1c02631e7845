package sim

import (
	"fmt"
	"strings"
	"testing"

	"lanai/sched"
)

func TestDatesAsPeopleWriteThem(t *testing.T) {
	const midnight, afternoon = 1709251200, 1709251200 + 14*3600 + 30*60 // of 1 March 2024
	for cell, want := range map[string]sched.Time{
		"2024-03-01": midnight, "2024/03/01": midnight, "2024/3/1": midnight, "1 Mar 2024": midnight, "March 1, 2024": midnight,
		"2024/03/01 14:30": afternoon, "01-MAR-2024 14:30:00": afternoon, "1 March 2024, 2:30 pm": afternoon, "Mar 1 2024 2:30:00PM": afternoon,
		"01.03.2024 14:30:00": afternoon, "Fri Mar  1 14:30:00 2024": afternoon, "Fri, 01 Mar 2024 14:30:00 GMT": afternoon,
		"2024-03-01T14:30:00.25Z": afternoon, "2024-03-01 15:30:00 +0100": afternoon, "2024-03-01 09:30:00-05": afternoon,
	} {
		if trace, err := readText(fmt.Sprintf("submit,run,gpus\n%q,1,1", cell), nil); err != nil {
			t.Error(err)
		} else if got := trace.Jobs[0].Submitted; got != want {
			t.Errorf("%s is %d, want %d", cell, got, want)
		}
	}
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	const header, job = "submit,run,cores,memory_gb\n", "2024-03-01 14:24,128.5,16,1.5\n"
	want := describeJobs(mustRead(t, header+job))
	for _, text := range []string{
		"submit_day,run,cores,memory_gb\n45352.6,128.5,16,1.5",
		header + "1.70930304E+09,1.285E+02,1.6E+01,1.5E+00",
		header + "2024-03-01 14:24,1285e-1,16.0,1536 MB",
		"submit_day;run;cores;memory_gb\n45352,6;128,5;16;1,5",
		"Jobs of March\n" + header + job,
		"2024 03 report,,,\nBy user, queue and group\n\n" + header + job,
		strings.ReplaceAll(header+job, "\n", "\r"),
	} {
		if trace, err := readText(text, nil); err != nil {
			t.Errorf("%q: %v", text, err)
		} else {
			same(t, describeJobs(trace), want)
		}
	}
}

func TestAmbiguousCellsAreRefused(t *testing.T) {
	for rows, want := range map[string]string{
		"45352.6,60,1\n45353,60,1":         `submit is "45352.6" at t:2`,
		"45352,60,1":                       "submit_day",
		"20240301,60,1\n20240302,60,1":     "a date written as a number",
		"0,0.0416667,1\n9,0.25,1\n9,1.5,1": `run is "0.0416667" at t:2`,
		"01/03/2024 14:30,60,1":            "the day or the month",
		"2024-03-01 14:30 CET,60,1":        "write a date",
		"2024-02-30,60,1":                  "write a date",
		"0,60,8.000":                       "a whole number",
	} {
		if _, err := readText("submit,run,gpus\n"+rows, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", rows, err, want)
		}
	}
	for _, text := range []string{"submit_s,run_s,gpus\n45352,0.5,1", "submit,run,gpus\n45352,0.5,1\n90000,60,1"} {
		same(t, mustRead(t, text).Jobs[0].Submitted, undated+45352)
	}
}

func TestACarriageReturnInAJobsNameDoesNotStopALog(t *testing.T) {
	log := sample(t, "small.log")
	same(t, describeJobs(mustRead(t, strings.ReplaceAll(log, " queue=", " account=a\rb queue="))), describeJobs(mustRead(t, log)))
}
