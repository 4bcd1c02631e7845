package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// The scheduler's own socket is moved aside and a relay takes its place, so that a
// command without flags goes the way that it would on a login or compute node.
func TestUsersOnAClientHost(t *testing.T) {
	spec := clusterSpec{nodes: []string{"n001 np=2"}, config: "socket = '/mnt/head.sock'\nadmins = ['carol']\n"}
	eachTorque(t, spec, func(s *site) {
		const image = "/mnt/image"
		command := func(user, name string, args ...string) (string, error) {
			out, err := s.Command(user, append([]string{image + "/usr/local/bin/" + name}, args...)...).CombinedOutput()
			return string(out), err
		}
		refused := func(pattern, user, name string, args ...string) {
			s.t.Helper()
			out, err := command(user, name, args...)
			if err == nil {
				s.t.Errorf("%s may run %s %v:\n%s", user, name, args, out)
			}
			s.expect(out, pattern)
		}
		says := func(pattern, user, name string, args ...string) {
			s.t.Helper()
			s.Eventually(user+"'s "+name+" says "+pattern, func() bool {
				out, err := command(user, name, args...)
				return err == nil && s.lacks(out, []string{pattern}) == ""
			})
		}

		admit := regexp.MustCompile(`lanai (admit .*)`).FindStringSubmatch(s.Run(lanai, "init", "--client", "head", "--root", image))[1]
		s.Spawn("root", lanai, "relay", "--dir", image+"/etc/lanai/client")
		s.Eventually("the relay finds the head down", func() bool {
			out, _ := command("alice", "showq")
			return strings.Contains(out, "cannot reach the scheduler on head: it is down")
		})
		scheduler := s.Spawn("root", lanai, "serve", "--config", configFile)
		s.Eventually("the host is refused", func() bool {
			out, _ := command("alice", "showq")
			return strings.Contains(out, "head has not admitted this host")
		})
		s.Run(append([]string{lanai}, strings.Fields(admit+" --config "+configFile)...)...)

		bobs := s.Qsub("bob", image+"/usr/local/bin/checkjob $PBS_JOBID >/home/bob/checked 2>&1; sleep 600", "-l", "nodes=1:ppn=2")
		s.Eventually("bob's job has checked itself", func() bool { return strings.Contains(s.read("/home/bob/checked"), "user:bob") })
		alices := s.Qsub("alice", "sleep 600", "-l", "nodes=1:ppn=2")
		says(`alice +Idle`, "alice", "showq")
		says(`(?i)cores`, "alice", "checkjob", alices)
		says(`(?i)start`, "alice", "showstart", alices)
		says(`.`, "alice", "showbf")

		refused("only your own jobs", "alice", "canceljob", bobs)
		refused("only your own jobs", "carol", "canceljob", bobs)
		refused("root@127.0.0.1 owns none", "root", "canceljob", bobs)
		refused("your role is user", "carol", "schedctl", "-s")
		refused("your role is user", "root", "setspri", "1", alices)
		out, _ := s.Command("alice", "env", "USER=bob", "LOGNAME=bob", "HOME=/home/bob", lanai, "canceljob", bobs).CombinedOutput()
		s.expect(string(out), "only your own jobs")
		refused("permission denied", "alice", "lanai", "relay", "--dir", image+"/etc/lanai/client", "--socket", "/home/alice/socket")

		says("cancelled", "alice", "canceljob", alices)
		s.shows("audit", `alice@127.0.0.1 +cancel`)
		says(`bob +Running`, "bob", "showq")

		s.Run(lanai, "admit", "--revoke", "nodes", "--config", configFile)
		refused("has not admitted this host", "bob", "canceljob", bobs)
		scheduler.Signal(syscall.SIGTERM)
		must(s.t, scheduler.Wait())
		refused("it is down", "bob", "showq")
	})
}
