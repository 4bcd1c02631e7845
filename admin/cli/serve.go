package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"lanai/admin"
	"lanai/admin/command"
	"lanai/admin/metrics"
	"lanai/admin/server"
	"lanai/conf"
	"lanai/conf/maui"
	"lanai/pbsproto"
	"lanai/sched/daemon"
	"lanai/sched/store"
	"lanai/sched/torque"
)

func newServeCommand() *cobra.Command {
	var (
		path    string
		options daemon.Options
		level   slog.Level
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the scheduler, in the foreground",
		Long: "Run the scheduler, in the foreground. It logs to standard error.\n" +
			"SIGHUP reloads the configuration. SIGTERM stops it, and jobs go on running.",
		Example: "  lanai serve --monitor   # beside Maui, changing nothing\n  lanai serve",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			options.Load = func() (*conf.Config, error) { return conf.Load(path) }
			if options.Config, err = options.Load(); err != nil {
				return err
			}
			options.Connect = torque.Connector(pbsproto.Config{})
			handling := &slog.HandlerOptions{Level: level}
			options.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), handling))
			if asJSON {
				options.Log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), handling))
			}
			return serve(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&path, "config", "", "the configuration `file` (default "+conf.DefaultPath+")")
	flags.BoolVar(&options.Monitor, "monitor", false, "watch and plan, but change nothing in Torque")
	flags.BoolVar(&options.Standby, "standby", false, "if another lanai has the state folder, wait and take over from it")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "the least `level` logged: debug, info, warn or error")
	flags.BoolVar(&asJSON, "log-json", false, "log one JSON object a line")
	return cmd
}

// serve runs a service as a process: with signals, and under systemd if there is one.
func serve(ctx context.Context, options daemon.Options) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40) // the heap is mostly jobs that live for hours, and head nodes are shared
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a log reader that goes away must not stop the scheduler
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()

	var running atomic.Pointer[daemon.Daemon]
	go feedWatchdog(ctx, &running)
	if options.Standby {
		notifySystemd(systemd.SdNotifyReady + "\nSTATUS=standing by")
	}
	options.Log.Info("starting", "version", Version(), "config", options.Config.Path)
	s, err := openService(ctx, options)
	if _, locked := errors.AsType[*store.LockedError](err); locked {
		return fmt.Errorf("%w; stop it, or wait for it with --standby", err)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	if err != nil {
		return err
	}
	running.Store(s.daemon)
	go func() {
		for {
			select {
			case <-hangups:
				_, _ = s.daemon.Reload(ctx, "SIGHUP") // it logs its faults
			case <-ctx.Done():
				return
			}
		}
	}()
	notifySystemd(systemd.SdNotifyReady + "\nSTATUS=running")
	defer notifySystemd(systemd.SdNotifyStopping)
	return s.run(ctx)
}

// service is a scheduler with its ways in. The demo runs one too.
type service struct {
	daemon  *daemon.Daemon
	admin   *server.Server
	metrics *metrics.Server // nil if off
}

// openService locks the state folder and opens every port. Call run next.
func openService(ctx context.Context, options daemon.Options) (*service, error) {
	s := &service{}
	options.Reconfigured = func(next *conf.Config) { s.admin.SetAccess(accessIn(next)) }
	var err error
	options.Change = maui.Change // changeparam takes Maui's names too
	if s.daemon, err = daemon.Open(ctx, options); err != nil {
		return nil, err
	}
	config := s.daemon.View().Config // newer than the options' after a wait as standby
	s.admin, err = server.Listen(server.Options{
		Listen: config.Admin.Listen, Socket: config.Admin.Socket, StateDir: config.StateDir, Access: accessIn(config),
		Greeting: "lanai " + Version() + ". Type help for the commands.", Log: options.Log,
	})
	if err != nil {
		return nil, errors.Join(err, s.daemon.Close())
	}
	if config.Metrics.Listen != "" {
		if s.metrics, err = metrics.Listen(config.Metrics.Listen, s.daemon, options.Log); err != nil {
			return nil, errors.Join(err, s.admin.Close(), s.daemon.Close())
		}
	}
	return s, nil
}

// run serves until ctx ends or an administrator stops the scheduler.
func (s *service) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	group.Go(func() error { return s.admin.Serve(serving, command.New(s.daemon)) })
	if s.metrics != nil {
		group.Go(func() error { return s.metrics.Serve(serving) })
	}
	group.Go(func() error {
		defer stopServing()
		return s.daemon.Run(ctx)
	})
	// The state folder is given up last, so that a standby finds the ports free.
	return errors.Join(group.Wait(), s.daemon.Close())
}

func accessIn(c *conf.Config) admin.Access {
	a := c.Admin
	return admin.Access{
		AdminKeys: a.AdminKeys, OperatorKeys: a.OperatorKeys, ViewerKeys: a.ViewerKeys, ClientKeys: a.ClientKeys,
		Admins: a.Admins, Operators: a.Operators, Viewers: a.Viewers,
	}
}
