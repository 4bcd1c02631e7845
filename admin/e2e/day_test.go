package e2e

import "testing"

// inOrder matches a list in which one job's row is above another's.
func inOrder(upper, lower string) string {
	return `(?s)^ *` + number(upper) + `\W.*^ *` + number(lower) + `\W`
}

// The steps build on each other, as a day does. Run with -v to read what the administrator sees.
func TestADaysWorkOverSSH(t *testing.T) {
	eachTorque(t, clusterSpec{nodes: []string{"n001 np=8 gpus=4"}}, func(s *site) {
		s.serve()
		train := s.runs(s.submit("alice", "-N train -l nodes=1:ppn=4:gpus=4,walltime=2:00:00"))
		promised := s.submit("dave", "-N sweep -l nodes=1:ppn=2:gpus=2,walltime=3:00:00")
		s.waits(promised)
		ahead := s.submit("carol", "-N trial -l nodes=1:ppn=2:gpus=2,walltime=3:00:00")
		late := s.submit("bob", "-N thesis -l nodes=1:ppn=2:gpus=2,walltime=4:00:00")
		s.waits(late)

		s.t.Log("Find why a job waits.")
		s.shows("showq -v", "^"+number(late)+" +bob +Idle")
		s.shows("checkjob "+number(late), "not enough free GPUs")
		s.shows("showgpus", `^n001 +3 .* `+number(train.ID)+` +alice`)
		s.shows("showstart "+number(promised), "(?i)promise")
		s.shows("showstart "+number(late), "(?i)estimate")

		s.t.Log("Boost it.")
		s.shows("showq -i", inOrder(ahead, late))
		s.shows("setspri 10 "+number(late), "set to 10")
		s.shows("showq -i", inOrder(late, ahead))
		s.shows("diagnose -p", "^"+number(late)+` +\d+\*`)
		s.shows("checkjob "+number(late), "SystemPriority: +10")
		s.finish(train.ID)
		s.runs(late)
		s.runs(promised)
		s.waits(ahead)
		s.ssh("canceljob %s", number(ahead))
		s.finish(promised)

		s.t.Log("Reserve GPUs for a class.")
		s.shows("setres -n class -g phys -d 3:00:00 --gpus 2 n001", `class\.0`)
		s.shows("showres -v", `class\.0`, "phys")
		outsider := s.submit("alice", "-l nodes=1:gpus=1")
		s.expect(s.waits(outsider), `class\.0`)
		s.shows("checkjob "+number(outsider), `class\.0`)
		student := s.runs(s.submit("carol", "-l nodes=1:gpus=2"))
		s.finish(student.ID, s.runs(s.submit("alice", "-l nodes=1:ppn=2")).ID)
		s.shows("showgpus", "^4 GPUs: 2 held")
		s.waits(outsider)
		s.shows("releaseres class", "released")
		s.finish(s.runs(outsider).ID)

		s.t.Log("Drain for maintenance.")
		s.shows("setres -n maint -s +2h -d 8h ALL", `maint\.0`, `\b`+number(late)+`\b`)
		long := s.submit("carol", "-l nodes=1:ppn=2,walltime=6:00:00")
		s.expect(s.waits(long), `maint\.0`)
		s.shows("checkjob "+number(long), `maint\.0`, `1:5\d`)
		s.shows("showbf", `1:5\d`)
		s.shows("showstart "+number(long), "(?i)promise")
		s.runs(s.submit("carol", "-l nodes=1:ppn=2,walltime=1:00:00"))
		s.shows("showres", `^maint\.0 .* 8:00:00 +1/8 `)
		s.shows("diagnose -n -v", "^n001 +Running +4:8 .* 2:4 ")
		s.waits(long)
		s.shows("releaseres maint", "released")
		s.runs(long)

		s.t.Log("See who is over their share.")
		s.shows("diagnose -f", `^alice\W.* over `, `^carol\W.* under `, "GPUHours")
		s.shows("showstats -u", "^alice +0 +0 +0 +3 ", "GPUHours")
		s.shows("checkjob "+number(train.ID), "Completed")
		s.shows("audit", `ada .* set rank +`+number(late), `ada .* reserve +class\.0`, `ada .* release reservation +maint\.0`)
	})
}
