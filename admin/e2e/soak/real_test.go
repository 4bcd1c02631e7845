package soak

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
)

// realTorque is a private cluster, on which the users run Torque's own commands.
type realTorque struct {
	t       *testing.T
	lab     *pbslab.Lab
	manager *pbsproto.Client
	steps   *time.Ticker
}

// systemPrologue runs the fault of its node. The MOMs share one mom_priv, so it
// finds the node's name on the command line of the MOM that runs it.
const systemPrologue = `#!/bin/sh
node=$(tr '\0' ' ' </proc/$PPID/cmdline | sed -n 's/.* -A \([^ ]*\).*/\1/p')
. /mnt/faults/"${node:-head}"
`

const badPrologue = "/mnt/not-executable"

func newRealTorque(t *testing.T, prefix string) *realTorque {
	options := pbslab.Options{MOMConfig: "$check_poll_time 2"} // so that ends and walltimes are noticed soon
	for _, n := range nodeSpecs {
		line := fmt.Sprintf("%s np=%d", n.name, n.cores)
		if n.gpus > 0 {
			line += fmt.Sprintf(" gpus=%d", n.gpus)
		}
		options.Nodes = append(options.Nodes, line)
	}
	lab := pbslab.Start(t, prefix, options)
	c := &realTorque{t: t, lab: lab, manager: lab.Client()}
	c.steps = time.NewTicker(time.Duration(c.pace().step) * time.Second)
	for _, node := range lab.Nodes {
		c.setFault(node, healthy)
	}
	lab.WriteFile(pbsproto.DefaultHome+"/mom_priv/prologue", systemPrologue)
	must(t, os.WriteFile(lab.Path(badPrologue), []byte("#!/bin/sh\n"), 0o644))
	return c
}

func (c *realTorque) config() pbsproto.Config { return c.lab.Config() }
func (c *realTorque) pace() pace              { return pace{step: 1, blur: 3} }
func (c *realTorque) now() seconds            { return time.Now().Unix() }
func (c *realTorque) pass()                   { <-c.steps.C }

func (c *realTorque) submit(s submission) (string, error) {
	args := []string{"qsub", "-r", "y", "-o", "/dev/null", "-e", "/dev/null", "-m", "n"}
	option := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	option("-q", s.queue)
	option("-N", s.name)
	option("-A", s.account)
	option("-t", s.array)
	for _, resource := range s.resources {
		option("-l", resource)
	}
	if s.badPrologue {
		option("-l", "prologue="+badPrologue)
	}
	return c.run(s.user, fmt.Sprintf("exec sleep %d\n", s.runTime), args...)
}

func (c *realTorque) alter(j *job, change pbsproto.Attr) error {
	// Unlike -N, -W takes any text if it is quoted.
	flag, value := "-W", change.Name+"='"+change.Value+"'"
	if change.Resource != "" {
		flag, value = "-l", change.Resource+"="+change.Value
	}
	_, err := c.run(j.user, "", "qalter", flag, value, j.id)
	return err
}

func (c *realTorque) move(j *job, queue string) error {
	_, err := c.run(j.user, "", "qmove", queue, j.id)
	return err
}

func (c *realTorque) command(j *job, name command) error {
	user := j.user
	if name == qrerun {
		user = "root" // it needs an operator
	}
	_, err := c.run(user, "", string(name), j.id)
	return err
}

// run gives up on a command after a while, since Torque leaves some unanswered.
func (c *realTorque) run(user, input string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := c.lab.Command(user, append([]string{"timeout", "10"}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %.100q", err, complaint.String())
	}
	return strings.TrimSpace(string(out)), nil
}

// takeSlotRefusals returns none, since a real server tells only the client that it refuses.
func (c *realTorque) takeSlotRefusals() []string { return nil }

func (c *realTorque) faults() []fault {
	return []fault{slowPrologue, failingPrologue, blackHole, offline}
}

func (c *realTorque) setFault(node string, f fault) {
	script := map[fault]string{
		slowPrologue: fmt.Sprint("sleep ", prologueSteps*c.pace().step), failingPrologue: "exit 2", blackHole: "exit 1",
	}[f]
	c.lab.WriteFile("/mnt/faults/"+node, script+"\n")
	must(c.t, c.manager.SetOffline(context.Background(), node, f == offline))
}
