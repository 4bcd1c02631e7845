package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"lanai/conf"
	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/torque"
	"lanai/sched/torque/accounting"
)

// Options says how to check a cluster.
type Options struct {
	// Monitor checks for serve --monitor, beside which another scheduler may run.
	Monitor bool
	// Client holds settings of the connection. Server and Home come from the configuration unless set.
	Client pbsproto.Config
}

// site is Torque as the scheduler would see it, beside what it was read from.
type site struct {
	*torque.Cluster
	config   *conf.Config
	snapshot *sched.Snapshot // with the configuration's node settings
	server   pbsproto.Object
	queues   []pbsproto.Object
}

// Cluster checks Torque and this host's ports.
func (r *Report) Cluster(ctx context.Context, config *conf.Config, o Options) {
	r.checkPorts(config, o.Monitor)

	settings := o.Client
	settings.Server, settings.Home = cmp.Or(settings.Server, config.Torque.Server), cmp.Or(settings.Home, config.Torque.Home, pbsproto.FindHome())
	settings.ReadOnly = true
	client := pbsproto.New(settings)
	defer client.Close()
	info, err := client.Connect(ctx)
	var s *site
	if err == nil {
		s, err = readSite(ctx, client, settings.Home, config)
	}
	if err != nil {
		r.explainFailure(ctx, err, info, settings)
		return
	}
	r.add(OK, "torque", fmt.Sprintf("Torque %s at %s, as a manager (%s)", info.Version, info.Address, info.Auth))
	if info.Version.Inferred {
		r.add(OK, "torque", "that names no release; by its job attributes it is taken for "+info.Version.Release())
	}
	if !s.Server.Scheduling {
		r.add(Fault, "torque", "scheduling is off, so pbs_server sends no wake-up calls", qmgr("set server scheduling = true")...)
	}
	logs := cmp.Or(config.Torque.Accounting, accounting.Dir(settings.Home))
	r.checkAccounting(s, logs)
	r.checkNodes(s)
	r.checkBoards(ctx, s.Nodes, info)
	r.checkGPUs(s.Nodes)
	r.checkCgroups(ctx, client, s)
	r.checkQueues(s)
	r.checkJobs(s)
	r.checkPastJobs(ctx, s, logs)
}

func readSite(ctx context.Context, client *pbsproto.Client, home string, config *conf.Config) (s *site, err error) {
	s = &site{config: config}
	reader := torque.NewReader(client, torque.Options{Home: home})
	reader.SetRequestPolicy(config.RequestPolicy())
	if s.Cluster, err = reader.Read(ctx); err != nil {
		return nil, err
	}
	s.snapshot = s.ToRM().Snapshot()
	for i, shared := range s.snapshot.Nodes {
		node := *shared
		config.ApplyNode(&node)
		s.snapshot.Nodes[i] = &node
	}
	if s.server, err = client.Server(ctx); err != nil {
		return nil, err
	}
	s.queues, err = client.Queues(ctx)
	return s, err
}

func (r *Report) explainFailure(ctx context.Context, err error, info pbsproto.Info, settings pbsproto.Config) {
	host := func() string {
		if settings.Hostname != "" {
			return settings.Hostname
		}
		return fullHostname(ctx)
	}
	switch {
	case errors.Is(err, torque.ErrNotManager):
		r.add(Fault, "torque", info.User+" is not one of Torque's managers. Run lanai as root, or have a manager run this",
			qmgr("set server managers += %s@%s", info.User, host())...)
	case errors.Is(err, pbsproto.CodeBadHost):
		r.add(Fault, "torque", "pbs_server does not admit this host. Run this on the head node",
			qmgr("set server acl_hosts += %s", host())...)
	case errors.Is(err, pbsproto.ErrAuth):
		r.add(Fault, "torque", err.Error()+". Run lanai as root, or start trqauthd")
	case errors.Is(err, pbsproto.ErrUnreachable):
		r.add(Fault, "torque", err.Error()+". Start pbs_server, or set torque.server to where it runs")
	default:
		r.add(Fault, "torque", err.Error())
	}
}

// fullHostname returns the name that this host's address leads back to, which is the one that Torque compares.
func fullHostname(ctx context.Context) string {
	name, _ := os.Hostname()
	addresses, _ := net.DefaultResolver.LookupIP(ctx, "ip4", name)
	for _, address := range addresses {
		if names, _ := net.DefaultResolver.LookupAddr(ctx, address.String()); len(names) > 0 {
			return strings.TrimSuffix(names[0], ".")
		}
	}
	return name
}

func (r *Report) checkAccounting(s *site, dir string) {
	err := readNewestLog(dir)
	if err == nil {
		r.add(OK, "accounting", dir)
		return
	}
	advice := "Set torque.home to the folder that holds pbs_server's server_priv, or torque.accounting to a copy of the log"
	if errors.Is(err, os.ErrPermission) {
		advice = "Run lanai as root, or let its user read the folder and its files"
	}
	r.add(Warning, "accounting", fmt.Sprintf("jobs that end while lanai is down will not be charged: %v. %s", err, advice))

	kept, _ := strconv.ParseInt(s.server.Get("keep_completed"), 10, 64)
	if poll := int64(s.config.Torque.Poll); kept <= poll {
		r.add(Warning, "accounting", "without that log, jobs that end between two polls are charged too little, since Torque does not keep them",
			qmgr("set server keep_completed = %s", strconv.FormatInt(max(300, 2*poll), 10))...)
	}
}

func readNewestLog(dir string) error {
	end, err := accounting.Log{Dir: dir}.End()
	if err != nil || end.Day == "" {
		return err
	}
	file, err := os.Open(filepath.Join(dir, end.Day))
	if err != nil {
		return err
	}
	return file.Close()
}
