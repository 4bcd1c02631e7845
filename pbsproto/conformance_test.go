package pbsproto_test

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
	"lanai/pbsproto/pbssim"
)

// The same checks run against the stand-in and against real Torque, which keeps the stand-in honest.
var conformance = []struct {
	name  string
	check func(*cluster)
}{
	{"status", checkStatus},
	{"release", checkRelease},
	{"submission", checkSubmission},
	{"selection", checkSelection},
	{"placement", checkPlacement},
	{"two hosts", checkTwoHosts},
	{"GPU modes", checkGPUModes},
	{"ineligible jobs", checkIneligible},
	{"holds and changes", checkHoldsAndChanges},
	{"ends", checkEnds},
	{"rerun", checkRerun},
	{"failing prologue", checkFailingPrologue},
	{"dependencies", checkDependencies},
	{"arrays", checkArrays},
	{"slot of a requeued element", checkSlotAfterRerun},
	{"slot of a bounced element", checkSlotAfterFailingPrologue},
	{"nodes", checkNodes},
	{"rights", checkRights},
	{"wake-up", checkWakeUp},
	{"suspension", checkSuspension},
	{"restart", checkRestart},
	{"dead MOM", checkDeadMOM}, // last, since the MOM stays dead
}

func conform(t *testing.T, c cluster) {
	for _, each := range conformance {
		t.Run(each.name, func(t *testing.T) {
			c.T, c.Client = t, newClient(t, c.config)
			defer c.drain()
			each.check(&c)
		})
	}
}

func TestStandInConforms(t *testing.T) {
	for _, version := range append(pbssim.Versions(), "5.1.3", "6.0.4") {
		t.Run(version, func(t *testing.T) {
			s := startSim(t, pbssim.Options{Version: version})
			must(t, s.AddQueue("batch", pbsproto.Set("resources_default.walltime", "1:00:00")))
			conform(t, cluster{
				config: s.Config(), version: s.Version(), nodes: []string{"n001", "n002"},
				restart: func() { must(t, s.Restart()) },
				failPrologue: func(fail bool) {
					must(t, s.UpdateNode("n001", func(n *pbssim.Node) { n.PrologueFails = fail }))
				},
				killMOM: func(node string) { must(t, s.UpdateNode(node, func(n *pbssim.Node) { n.MOMDead = true })) },
				wakes: func() <-chan pbsproto.Wake {
					w, err := pbsproto.ListenWake("127.0.0.1:0")
					must(t, err)
					t.Cleanup(func() { _ = w.Close() })
					s.SetWakeAddr(w.Addr().String())
					return w.C
				},
			})
		})
	}
}

func TestTorqueConforms(t *testing.T) {
	o := pbslab.Options{Nodes: []string{"n001 np=8 gpus=3 gpu", "n002 np=8"}, MOMConfig: "cuda 1"}
	pbslab.Each(t, o, func(t *testing.T, l *pbslab.Lab) {
		conform(t, cluster{
			config: l.Config(), version: l.Version, nodes: l.Nodes, restart: l.RestartServer,
			failPrologue: func(fail bool) {
				l.WriteFile(pbsproto.DefaultHome+"/mom_priv/prologue", "#!/bin/sh\n"+map[bool]string{true: "exit 2\n"}[fail])
			},
			killMOM: func(node string) { l.SignalMOM(node, syscall.SIGKILL) },
			wakes:   func() <-chan pbsproto.Wake { return pbsproto.NewWakeListener(l.Listen(pbsproto.DefaultWakeAddr)).C },
		})
	})
}

func checkStatus(c *cluster) {
	ctx := c.Context()
	server, err := c.Server(ctx, "pbs_version", "scheduling")
	must(c, err)
	if server.Name != "head" || len(server.Attrs) != 2 || server.Get("pbs_version") != c.version.Text || server.Get("scheduling") != "True" {
		c.Errorf("server: %v", server)
	}
	queues, err := c.Queues(ctx)
	must(c, err)
	if q := queues[0]; q.Name != "batch" || q.Get("queue_type") != "Execution" || q.Resource("resources_default", "walltime") != "01:00:00" ||
		strings.Contains(q.Get("state_count"), "Complete:") != pick(c, false, true, true) {
		c.Errorf("queue: %v", q)
	}
	for name, want := range map[string]string{
		"state": "free", "np": "8", "gpus": "3", "properties": "gpu", "jobs": "", "power_state": pickFrom5(c, "", "", "Running"),
	} {
		if got := c.nodeAttr(name); got != want {
			c.Errorf("the node's %s is %q, want %q", name, got, want)
		}
	}
	c.eventually("the node reports its gres", func() bool { return strings.Contains(c.nodeAttr("status"), "gres=cuda:1") })

	_, err = c.Server(ctx, "nosuch")
	wantError(c, err, pbsproto.CodeUnknownAttr)
	_, err = c.Node(ctx, "nosuch")
	wantError(c, err, pbsproto.CodeUnknownNode)
	_, err = c.Job(ctx, "99999.head")
	wantError(c, err, pbsproto.CodeUnknownJob)
	_, err = c.Job(ctx, c.submit(), "Walltime")
	wantError(c, err, pbsproto.CodeUnknownAttr)
}

func checkSubmission(c *cluster) {
	id := c.submit("nodes=1:gpus=1:ppn=2", "walltime=600", "mem=2gb", "x:=NACCESSPOLICY:SINGLEJOB", "Account_Name:=a b")
	c.expect(id, "job_state", "Q", "substate", "10", "Job_Owner", "alice@head", "euser", "alice", "queue", "batch", "Hold_Types", "n",
		"Resource_List.neednodes", "1:gpus=1:ppn=2", "Resource_List.nodect", "1", "Resource_List.walltime", "00:10:00",
		"Resource_List.mem", "2gb", "x", "NACCESSPOLICY:SINGLEJOB", "Account_Name", "a b", "Rerunable", "True")

	// Names that only later versions know must not fail the request.
	job, err := c.Job(c.Context(), id, "job_state", "exec_gpus", "gpu_flags", "node_exclusive", "req_information",
		"request_version", "L_Request", "idle_slot_limit", "exec_port", "job_radix", "total_runtime", "login_node_id",
		"exec_mics", "cpuset_string", "memset_string", "gpus_reserved", "mics_reserved")
	if err != nil || job.Get("job_state") != "Q" {
		c.Errorf("got %v, %v", job, err)
	}

	c.addQueue("gpu", "queue_type=Execution", "resources_default.neednodes=gpu", "resources_max.walltime=7200")
	c.expect(c.submitScript("gpu", "true"), "Resource_List.neednodes", "gpu", "Resource_List.walltime", "")
	c.expect(c.submitScript("gpu", "true", "nodes=1:ppn=2"), "Resource_List.neednodes", "1:ppn=2")
	c.expect(c.submitScript("", "true\n"+strings.Repeat("# a long script\n", 2000)), "job_state", "Q")

	for want, s := range map[pbsproto.Code]pbsproto.Submission{
		pbsproto.CodeUnknownQueue:    {User: "bob", Queue: "nosuch"},
		pbsproto.CodeUnknownResource: {User: "bob", Attrs: asked("nosuch=1")},
		pbsproto.CodeExceedsQueue:    {User: "bob", Queue: "gpu", Attrs: asked("walltime=7201")},
		pbsproto.CodeBadUser:         {User: "root"},
	} {
		s.Script = "true\n"
		_, err := c.Submit(c.Context(), s)
		wantError(c, err, want)
	}
}

func checkSelection(c *cluster) {
	ctx := c.Context()
	waiting, held := c.submit(), c.submit("Hold_Types:=u")
	ids, err := c.SelectJobs(ctx, pbsproto.InState("QH"), pbsproto.InQueue("batch"))
	if err != nil || len(ids) != 2 || !slices.Contains(ids, waiting) || !slices.Contains(ids, held) {
		c.Errorf("selected %v, %v", ids, err)
	}
	all, err := c.SelectJobs(ctx)
	if err != nil || !slices.Contains(all, waiting) || !slices.Contains(all, held) {
		c.Errorf("with no criteria, selected %v, %v", all, err)
	}
	mtime, _ := strconv.ParseInt(c.attr(held, "mtime"), 10, 64)
	for since, want := range map[int64]int{mtime: 1, mtime + 60: 0} {
		where := pbsproto.Attrs{pbsproto.ChangedSince(time.Unix(since, 0)), pbsproto.InState("H")}
		jobs, err := c.Jobs(ctx, pbsproto.JobQuery{Where: where, Attrs: []string{"job_state", "mtime", "x"}})
		if err != nil || len(jobs) != want {
			c.Fatalf("changed since %d: %v, %v", since, jobs, err)
		}
		if want > 0 && (jobs[0].Name != held || (len(jobs[0].Attrs) == 2) != pick(c, false, true, true)) {
			c.Errorf("got %v", jobs[0])
		}
	}
}

func checkPlacement(c *cluster) {
	ctx := c.Context()
	first := c.start(c.submit("nodes=1:ppn=2:gpus=1"), 2, 1)
	c.expect(first, "job_state", "R", "substate", "42", "exec_gpus", "NODE-gpu/0", "start_count", "1",
		"exec_host", pickFrom5(c, "NODE/1+NODE/0", "NODE/0+NODE/1", "NODE/0-1"))
	if got, want := c.nodeAttr("jobs"), pickFrom5(c, "0/J, 1/J", "0/J,1/J", "0-1/J"); got != strings.ReplaceAll(want, "J", first) {
		c.Errorf("the node's jobs are %q", got)
	}
	wantError(c, c.RunJob(ctx, first, c.on(1, 0)), pbsproto.CodeBadState)

	// This job's neednodes lacks gpus, which would crash 2.5 if the client did not mend it.
	c.expect(c.start(c.submit("nodes=1:ppn=1"), 1, 1), "exec_gpus", "NODE-gpu/1")

	third := c.submit("nodes=1:ppn=1:gpus=2")
	wantError(c, c.RunJob(ctx, third, c.on(1, 2)), pbsproto.CodeUnavailable)
	wantError(c, c.RunJob(ctx, third, c.on(6, 1)), pbsproto.CodeUnavailable)
	wantError(c, c.RunJob(ctx, third, c.on(1, 4)), pbsproto.CodeUnknownNode)
	wantError(c, c.AsyrunJob(ctx, third, c.on(9, 1)), pbsproto.CodeUnknownNode)
	wantError(c, c.RunJob(ctx, third, pbsproto.On(pbsproto.Host{Name: "nosuch", Cores: 1})), pbsproto.CodeUnknownNode)
	c.expect(third, "job_state", "Q", "exec_host", "", "exec_gpus", "")

	must(c, c.DeleteJob(ctx, first, "making room"))
	c.await(first, "C")
	must(c, c.AsyrunJob(ctx, third, c.on(7, 2)))
	c.await(third, "R")
	c.expect(third, "exec_gpus", "NODE-gpu/2+NODE-gpu/0")
	if state := c.nodeAttr("state"); state != "job-exclusive" {
		c.Errorf("a full node is %q", state)
	}
}

func checkTwoHosts(c *cluster) {
	if len(c.nodes) < 2 {
		c.Skip("this cluster has one node")
	}
	id := c.submit("nodes=1:ppn=1+1:ppn=2:gpus=2")
	one, other := pbsproto.Host{Name: c.nodes[0], Cores: 1, GPUs: 1}, pbsproto.Host{Name: c.nodes[1], Cores: 1}
	must(c, c.RunJob(c.Context(), id, pbsproto.On(other, one, one)))
	c.expect(id, "Resource_List.nodect", "2", "exec_gpus", "NODE-gpu/1+NODE-gpu/0",
		"exec_host", pickFrom5(c, "n002/0+NODE/1+NODE/0", "n002/0+NODE/0+NODE/1", "n002/0+NODE/0-1"))
	c.eventually("it has a session", func() bool { return c.attr(id, "session_id") != "" })
}

func checkGPUModes(c *cluster) {
	ctx := c.Context()
	c.expect(c.start(c.submit("nodes=1:gpus=1:shared"), 1, 1), "gpu_flags", "0")
	d := c.on(1, 1)
	d.Mode, d.ResetErrors = pbsproto.GPUExclusiveProcess, true
	unnamed, overridden := c.submit("nodes=1:gpus=1"), c.submit("nodes=1:gpus=1:shared")
	must(c, c.RunJob(ctx, unnamed, d))
	c.expect(unnamed, "gpu_flags", "1003", "exec_gpus", "NODE-gpu/1")
	d.ResetErrors = false
	must(c, c.SetNeedNodes(ctx, overridden, d))
	c.expect(c.start(overridden, 1, 1), "gpu_flags", "3", "Resource_List.nodes", "1:gpus=1:shared")
}

func checkIneligible(c *cluster) {
	ctx := c.Context()
	held := c.submit("Hold_Types:=u")
	c.expect(held, "job_state", "H", "etime", "")
	c.expect(c.start(held, 1, 0), "job_state", "R")

	later := c.submit("Execution_Time:=" + strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10))
	c.expect(later, "job_state", "W")
	wantError(c, c.RunJob(ctx, later, c.on(1, 0)), pick[error](c, nil, pbsproto.CodeBadState, pbsproto.CodeBadState))

	c.addQueue("stopped", "queue_type=Execution", "started=False")
	err := c.RunJob(ctx, c.submitScript("stopped", "exec sleep 600"), c.on(1, 0))
	wantError(c, err, pick[error](c, nil, pbsproto.CodeInvalidRequest, pbsproto.CodeInvalidRequest))

	c.addQueue("route", "queue_type=Route", "route_destinations=batch", "started=False")
	routed := c.submitScript("route", "true")
	c.expect(routed, "job_state", "Q", "queue_type", "R", "euser", "")
	wantError(c, c.RunJob(ctx, routed, c.on(1, 0)), pbsproto.CodeInvalidRequest)
	jobs, err := c.Jobs(ctx, pbsproto.JobQuery{ExecQueuesOnly: true, Attrs: []string{"queue"}})
	if err != nil || len(jobs) == 0 || slices.ContainsFunc(jobs, func(j pbsproto.Object) bool { return j.Name == routed }) {
		c.Errorf("jobs in execution queues: %v, %v", jobs, err)
	}
	must(c, c.Manage(ctx, pbsproto.CommandSet, pbsproto.KindQueue, "route", pbsproto.Set("started", "True")))
	fresh := c.submitScript("route", "true")
	c.eventually("a new job is routed", func() bool { return c.attr(fresh, "queue") == "batch" })
}

func checkHoldsAndChanges(c *cluster) {
	ctx, id := c.Context(), c.submit("nodes=1:ppn=1")
	must(c, c.HoldJob(ctx, id, pbsproto.HoldUser+pbsproto.HoldSystem))
	c.expect(id, "job_state", "H", "Hold_Types", "su", "etime", "")
	must(c, c.ReleaseJob(ctx, id, pbsproto.HoldUser))
	c.expect(id, "job_state", "H", "Hold_Types", "s")
	must(c, c.ReleaseJob(ctx, id, pbsproto.HoldSystem))
	c.expect(id, "job_state", "Q", "Hold_Types", "n")

	const comment = "waits: a=b, \"c\" \xff +1"
	must(c, c.ModifyJob(ctx, id, pbsproto.Set("comment", comment)))
	c.expect(c.start(id, 1, 0), "comment", comment)
	must(c, c.ModifyJob(ctx, id, pbsproto.Set("comment", "")))
	c.expect(id, "comment", "")
	wantError(c, c.ModifyJob(ctx, id, pbsproto.SetResource("nodes", "1:ppn=2")), pbsproto.CodeJobRunning)
	must(c, c.ModifyJob(ctx, id, pbsproto.SetResource("walltime", "7200")))
	must(c, c.HoldJob(ctx, id, pbsproto.HoldOperator))
	c.expect(id, "job_state", "R", "Hold_Types", "o", "Resource_List.walltime", "02:00:00")
}

func checkEnds(c *cluster) {
	ctx := c.Context()
	failing := c.submitScript("", "exit 3")
	must(c, c.RunJob(ctx, failing, c.on(1, 0)))
	c.await(failing, "C")
	c.expect(failing, "exit_status", "3")
	wantError(c, c.DeleteJob(ctx, failing, ""), pbsproto.CodeBadState)

	killed := c.start(c.submit("nodes=1:gpus=1"), 1, 1)
	wantError(c, c.SignalJob(ctx, killed, "SIGNOSUCH"), pbsproto.CodeUnknownSignal)
	must(c, c.DeleteJob(ctx, killed, "delpurge=1 is only a message here"))
	c.await(killed, "C")
	c.expect(killed, "exit_status", "271", "exec_gpus", "NODE-gpu/0")

	unstarted := c.submit()
	wantError(c, c.SignalJob(ctx, unstarted, "SIGTERM"), pbsproto.CodeBadState)
	must(c, c.DeleteJob(ctx, unstarted, ""))
	c.await(unstarted, "C")
	c.expect(unstarted, "comp_time", "", "start_time", "")

	purged := c.submit()
	must(c, c.PurgeJob(ctx, purged))
	c.eventually("the purged job is gone", func() bool {
		ids, err := c.SelectJobs(ctx)
		return err == nil && !slices.Contains(ids, purged)
	})
}

func checkRerun(c *cluster) {
	ctx := c.Context()
	wantError(c, c.RerunJob(ctx, c.submit()), pick[error](c, pbsproto.CodeBadState, pbsproto.CodeBadState, nil))
	wantError(c, c.RerunJob(ctx, c.start(c.submit("Rerunable:=FALSE"), 1, 0)), pbsproto.CodeNotRerunnable)

	id := c.start(c.submit("nodes=1:gpus=3"), 1, 3)
	must(c, c.RerunJob(ctx, id))
	c.await(id, "Q")
	c.expect(id, "start_count", "1", "exit_status", "0", "exec_gpus", pickFrom5(c, "", "", "NODE-gpu/2+NODE-gpu/1+NODE-gpu/0"))
	c.start(c.submit("nodes=1:gpus=3"), 1, 3)
	must(c, c.PurgeJob(ctx, id)) // 4.2 may never answer a plain delete just after a rerun
}

func checkFailingPrologue(c *cluster) {
	id := c.submit("nodes=1:gpus=1")
	c.failPrologue(true)
	defer c.failPrologue(false)
	must(c, c.RunJob(c.Context(), id, c.on(1, 1)))
	c.await(id, "Q")
	c.expect(id, "start_count", "1", "exec_host", "", "exec_gpus", pickFrom5(c, "", "", "NODE-gpu/0"))
}

func checkDependencies(c *cluster) {
	first := c.submitScript("", "true")
	second := c.submit("depend:=afterok:" + first)
	suffix := pick(c, "@head", "", "")
	c.eventually("the dependency is registered", func() bool { return c.attr(first, "depend") == "beforeok:"+second+suffix })
	c.expect(second, "job_state", "H", "Hold_Types", "s", "depend", "afterok:"+first+suffix)
	must(c, c.RunJob(c.Context(), first, c.on(1, 0)))
	c.await(second, "Q")
}

func checkArrays(c *cluster) {
	ctx := c.Context()
	must(c, c.Manage(ctx, pbsproto.CommandSet, pbsproto.KindServer, "", pbsproto.Set("moab_array_compatible", "True")))
	array := c.submit("job_array_request:=0-3%2", "nodes=1:ppn=1")
	element := func(i int) string { return strings.Replace(array, "[]", "["+strconv.Itoa(i)+"]", 1) }
	c.await(element(3), "H")
	c.await(element(0), "Q")
	c.await(element(1), "Q")
	c.expect(array, "job_array_request", pick(c, "0-3", "0-3", "0-3%2"))
	c.expect(element(2), "job_state", "H", "job_array_id", "2", "Hold_Types", pick(c, "", "", "l"))
	for summarize, want := range map[bool][]string{true: {array}, false: {element(0), element(1), element(2), element(3)}} {
		jobs, err := c.Jobs(ctx, pbsproto.JobQuery{SummarizeArrays: summarize, Attrs: []string{"job_state"}})
		must(c, err)
		var got []string
		for _, j := range jobs {
			if strings.Contains(j.Name, "[") {
				got = append(got, j.Name)
			}
		}
		if !slices.Equal(got, want) {
			c.Errorf("with summarize %v: %v", summarize, got)
		}
	}
	wantError(c, c.RunJob(ctx, array, c.on(1, 0)), pbsproto.ErrUnsafe)
	must(c, c.DeleteJob(ctx, c.start(element(0), 1, 0), ""))
	c.await(element(2), "Q")
	c.expect(element(3), "job_state", "H")
}

func checkSlotAfterRerun(c *cluster) {
	checkSlotAfter(c, func(id string) { must(c, c.RerunJob(c.Context(), c.start(id, 1, 0))) })
}

func checkSlotAfterFailingPrologue(c *cluster) {
	checkSlotAfter(c, func(id string) {
		c.failPrologue(true)
		defer c.failPrologue(false)
		must(c, c.RunJob(c.Context(), id, c.on(1, 0)))
		c.await(id, "Q")
	})
}

// checkSlotAfter shows that on 2.5 and 4.2 an element that goes back to the queue keeps
// its slot, and that on 2.5 each start that is then refused leaks a core.
func checkSlotAfter(c *cluster, startAndSendBack func(id string)) {
	ctx := c.Context()
	array := c.submit("job_array_request:=0-1%1", "nodes=1:ppn=1")
	first, second := strings.Replace(array, "[]", "[0]", 1), strings.Replace(array, "[]", "[1]", 1)
	c.await(second, "H")
	c.await(first, "Q")
	startAndSendBack(first)
	c.await(first, "Q")
	c.eventually("its core is free", func() bool { return c.nodeAttr("jobs") == "" })
	if c.version.Major >= 5 {
		c.start(first, 1, 0)
		return
	}

	for refusals := 1; refusals <= 2; refusals++ {
		wantError(c, c.RunJob(ctx, first, c.on(1, 0)), pbsproto.CodeInvalidRequest)
		if jobs := c.nodeAttr("jobs"); strings.Count(jobs, first) != pick(c, refusals, 0, 0) {
			c.Errorf("after %d refusals the node's jobs are %q", refusals, jobs)
		}
	}
	must(c, c.DeleteJob(ctx, first, ""))
	c.await(second, "Q")
	wantError(c, c.RunJob(ctx, second, c.on(1, 0)), pbsproto.CodeInvalidRequest)

	// A server that starts frees a slot for each completed element that it still shows.
	c.restart()
	c.eventually("the node is back", func() bool { return c.nodeAttr("state") == "free" })
	c.expect(c.start(second, 1, 0), "exec_host", "NODE/0")
}

func checkNodes(c *cluster) {
	ctx, node := c.Context(), c.nodes[0]
	must(c, c.SetOffline(ctx, node, true))
	must(c, c.SetNote(ctx, node, "bad fan"))
	if state, note := c.nodeAttr("state"), c.nodeAttr("note"); state != "offline" || note != "bad fan" {
		c.Errorf("state %q, note %q", state, note)
	}
	wantError(c, c.RunJob(ctx, c.submit(), c.on(1, 0)), pbsproto.CodeUnavailable)
	wantError(c, c.SetNote(ctx, node, "two\nlines"), pickFrom5[error](c, pbsproto.CodeBadNodeValue, pbsproto.CodeBadNodeValue, nil))
	must(c, c.SetOffline(ctx, node, false))
	must(c, c.SetNote(ctx, node, ""))
	if state, note := c.nodeAttr("state"), c.nodeAttr("note"); state != "free" || note != "" {
		c.Errorf("state %q, note %q", state, note)
	}
}

func checkRights(c *cluster) {
	ctx, config := c.Context(), c.config
	info, err := c.Connect(ctx)
	if must(c, err); info.Auth != pbsproto.AuthPrivilegedPort {
		c.Skip("vouching for a user needs a privileged port")
	}
	config.Auth, config.User = pbsproto.AuthVouched, "alice"
	owner, id := newClient(c, config), c.submit("nodes=1:ppn=2")
	job, err := owner.Job(ctx, id)
	if err != nil || job.Resource("Resource_List", "nodes") == "" || job.Resource("Resource_List", "neednodes") != "" ||
		job.Get("euser") != pick(c, "", "alice", "alice") {
		c.Errorf("the owner sees %v, %v", job, err)
	}
	wantError(c, owner.RunJob(ctx, id, c.on(2, 0)), pbsproto.CodeUnauthorized)
	wantError(c, owner.HoldJob(ctx, id, pbsproto.HoldSystem), pbsproto.CodeUnauthorized)
	wantError(c, owner.ModifyJob(ctx, id, pbsproto.Set("comment", "x")), pbsproto.CodeReadOnlyAttr)
	wantError(c, owner.SetNote(ctx, c.nodes[0], "x"), pbsproto.CodeUnauthorized)
	must(c, owner.HoldJob(ctx, id, pbsproto.HoldUser))

	config.User = "bob"
	err = newClient(c, config).DeleteJob(ctx, id, "")
	wantError(c, err, pbsproto.CodeUnauthorized)
	c.expect(id, "job_state", "H")
}

func checkWakeUp(c *cluster) {
	wakes := c.wakes()
	c.eventually("a submission wakes the scheduler", func() bool {
		c.submit()
		select {
		case reason := <-wakes:
			return reason == pbsproto.WakeNewJob
		case <-time.After(2 * time.Second):
			return false
		}
	})
}

func checkSuspension(c *cluster) {
	ctx := c.Context()
	first := c.start(c.submit("nodes=1:gpus=1"), 1, 1)
	must(c, c.SignalJob(ctx, first, pbsproto.SignalSuspend))
	c.await(first, "S")
	second := c.start(c.submit("nodes=1:gpus=1"), 1, 1)
	c.expect(second, "exec_gpus", "NODE-gpu/0") // the suspended job's
	must(c, c.DeleteJob(ctx, second, ""))
	c.await(second, "C")

	must(c, c.SignalJob(ctx, first, pbsproto.SignalResume))
	c.await(first, "R")
	c.expect(c.start(c.submit("nodes=1:gpus=1"), 1, 1), "exec_gpus", pick(c, "NODE-gpu/0", "NODE-gpu/0", "NODE-gpu/1"))
}

func checkRestart(c *cluster) {
	first := c.start(c.submit("nodes=1:gpus=1"), 1, 1)
	c.restart()
	c.eventually("the node is back", func() bool { return c.nodeAttr("state") == "free" })
	c.expect(first, "job_state", "R", "exec_gpus", "NODE-gpu/0")
	c.expect(c.start(c.submit("nodes=1:gpus=1"), 1, 1), "exec_gpus", pick(c, "NODE-gpu/0", "NODE-gpu/0", "NODE-gpu/1"))
}

// checkDeadMOM shows that on 6.1 too an element keeps its slot if its start never reaches the MOM.
func checkDeadMOM(c *cluster) {
	if c.version.Major < 4 {
		c.Skip("a real 2.5 has no second node to compare with")
	}
	ctx, array := c.Context(), c.submit("job_array_request:=0-1%1", "nodes=1:ppn=1")
	first := strings.Replace(array, "[]", "[0]", 1)
	c.await(first, "Q")
	c.eventually("the second node is up", func() bool {
		node, err := c.Node(ctx, c.nodes[1])
		return err == nil && node.Get("state") == "free"
	})
	c.killMOM(c.nodes[1])
	wantError(c, c.RunJob(ctx, first, pbsproto.On(pbsproto.Host{Name: c.nodes[1], Cores: 1})), pbsproto.CodeMomRejected)
	c.await(first, "Q")
	c.expect(first, "start_count", "1")
	wantError(c, c.RunJob(ctx, first, c.on(1, 0)), pbsproto.CodeInvalidRequest)
}
