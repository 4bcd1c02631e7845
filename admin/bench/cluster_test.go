package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
)

// cluster is a real Torque.
type cluster struct {
	*pbslab.Lab
	b *testing.B
}

func newCluster(b *testing.B, nodes, cores int) cluster {
	setting(b, "LANAI_BINARY")
	var o pbslab.Options
	for i := range nodes {
		o.Nodes = append(o.Nodes, fmt.Sprintf("n%03d np=%d", i+1, cores))
	}
	c := cluster{pbslab.Start(b, pbslab.Prefixes(b)[0], o), b}
	c.Qmgr("set server mail_domain = never") // or the server forks to send mail
	return c
}

func (c cluster) find(name string) (process, bool) {
	pid, err := os.ReadFile(filepath.Join(c.Dir, "pid"))
	must(c.b, err)
	return neighbour(c.b, strings.TrimSpace(string(pid)), name)
}

func (c cluster) process(name string) (p process) {
	c.Eventually(name+" runs", func() (found bool) { p, found = c.find(name); return found })
	return p
}

// submit queues jobs as the cluster's four users. It is much quicker than qsub.
func (c cluster) submit(jobs []job, script string) {
	var group errgroup.Group
	users := []string{"alice", "bob", "carol", "dave"}
	for first, user := range users {
		config := c.Config()
		config.User, config.Auth = user, pbsproto.AuthVouched
		group.Go(func() error {
			client := pbsproto.New(config)
			defer client.Close()
			for i := first; i < len(jobs); i += len(users) {
				if _, err := client.Submit(c.b.Context(), pbsproto.Submission{Script: script, Attrs: jobs[i].resources()}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(c.b, group.Wait())
}

func (c cluster) count(states string) int {
	client := c.Client()
	defer client.Close()
	ids, err := client.SelectJobs(c.b.Context(), pbsproto.InState(states))
	must(c.b, err)
	return len(ids)
}

// stamp is the shell command that adds the time to a file, without starting a program.
func stamp(file string) string { return "echo $EPOCHREALTIME >>" + file + "\n" }

const bash = "#!/bin/bash\n"

// stamps waits for so many times in a file, and returns them in milliseconds.
func (c cluster) stamps(file string, count int) []float64 {
	var words []string
	c.Eventually(fmt.Sprint(file, " has ", count, " lines"), func() bool {
		text, _ := os.ReadFile(c.Path(file))
		words = strings.Fields(string(text))
		return len(words) >= count
	})
	times := make([]float64, count)
	for i := range times {
		seconds, err := strconv.ParseFloat(words[i], 64)
		must(c.b, err)
		times[i] = seconds * 1000
	}
	return times
}

// stampFile makes an empty file that every user's jobs may add to.
func (c cluster) stampFile(name string) string {
	file := c.WriteFile("/mnt/stamps/"+name, "")
	must(c.b, os.Chmod(c.Path(file), 0o666))
	return file
}

// scheduler is lanai or a peer, running in a cluster.
type scheduler struct {
	process
	cluster cluster
	child   *pbslab.Process
	showq   string
}

func (c cluster) spawn(name, showq string, args ...string) scheduler {
	child := c.Spawn("root", args...)
	return scheduler{c.process(name), c, child, showq}
}

func (s scheduler) stop() {
	s.child.Signal(syscall.SIGKILL)
	_ = s.child.Wait() // it was killed
}

// lanai returns where the program is inside the cluster, once it is installed.
func (c cluster) lanai() string { return "/mnt/bin/" + filepath.Base(setting(c.b, "LANAI_BINARY")) }

// startLanai runs lanai with its defaults, but for the TOML given.
func (c cluster) startLanai(config string, flags ...string) scheduler {
	program := c.Install(setting(c.b, "LANAI_BINARY"))
	path := c.WriteFile("/mnt/lanai.toml", "state_dir = '/mnt/state'\n"+config)
	must(c.b, os.RemoveAll(c.Path("/mnt/state")))
	return c.spawn(filepath.Base(program), program+" showq", append([]string{program, "serve", "--config", path}, flags...)...)
}

// startPBSSched runs Torque's own scheduler, first come first served.
func (c cluster) startPBSSched() scheduler {
	const home = "/var/spool/torque/sched_priv/"
	c.WriteFile(home+"sched_config", "by_queue: true all\nsort_by: no_sort all\nlog_filter: 256\n")
	for _, name := range []string{"resource_group", "holidays", "dedicated_time"} {
		c.WriteFile(home+name, "")
	}
	return c.spawn("pbs_sched", "", "env", "PBSDEBUG=1", "pbs_sched") // which keeps it in the foreground
}

// timeShowq returns the median time of showq as a user sees it, and the lines that it prints.
func (s scheduler) timeShowq(count int, pause time.Duration) (milliseconds float64, lines int) {
	c := s.cluster
	file := c.stampFile("showq")
	c.Run("bash", "-ec", fmt.Sprintf("for _ in $(seq %d); do sleep %g\n%s%s >/tmp/showq\n%sdone",
		count, pause.Seconds(), stamp(file), s.showq, stamp(file)))
	text, err := os.ReadFile(c.Path("/tmp/showq"))
	must(c.b, err)
	return median(gaps(c.stamps(file, 2*count))), strings.Count(string(text), "\n")
}

// gaps returns the time from the first stamp to the second, from the third to the fourth, and so on.
func gaps(times []float64) (list []float64) {
	for i := 1; i < len(times); i += 2 {
		list = append(list, times[i]-times[i-1])
	}
	return list
}
