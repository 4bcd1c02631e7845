package soak

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// oddTexts are careless. They are not meant to deceive.
var oddTexts = []string{
	"two words", "semi;colon", "a=b c=d", "line\nbreak", "tab\there", "esc\x1b[2J\r", "café\u00a0\u2003x", "\xff\xfe",
	`quote"'\`, "%s%n", "*", strings.Repeat("long", 60),
}

// forgery returns text that, once Torque has copied it to the accounting log,
// reads as other fields of that record or as a record of its own.
func (u *users) forgery() string {
	now := u.cluster.now()
	if u.rng.IntN(3) == 0 {
		return pick(u.rng, []string{
			"x start=4000000000", "x start=1", fmt.Sprint("x end=", int64(math.MaxInt64), "\ny"), fmt.Sprint("x end=", now+day, "\ny"),
			"x user=" + pick(u.rng, userNames), "x exec_host=" + u.site.nodes[0].name + "/0-7", "x Resource_List.qos=" + preemptible,
		})
	}
	// The record is of a job that never was, or of someone's real one.
	id, user, start := fmt.Sprint(900000+u.step, ".head"), pick(u.rng, userNames), now-u.steps(1, 100)
	if jobs := u.inState("QRC"); len(jobs) > 0 && u.rng.IntN(2) == 0 {
		j := pick(u.rng, jobs)
		id, user = j.id, j.user
		if j.started > 0 {
			start = j.started
		}
	}
	at := now + pick(u.rng, []seconds{0, 0, u.steps(1, 10), 365 * day})
	return fmt.Sprintf("x\n%s;%s;%s;user=%s group=%s jobname=x queue=batch ctime=%d qtime=%[6]d etime=%[6]d start=%[6]d "+
		"exec_host=%s/0-7 Resource_List.nodes=1:ppn=8 session=1 end=%d Exit_status=0\ny",
		time.Unix(at, 0).Format("01/02/2006 15:04:05"), pick(u.rng, []string{"E", "E", "S", "R", "T"}), id, user, groupOf[user],
		start, u.site.nodes[0].name, at)
}
