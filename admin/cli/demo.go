package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"lanai/admin/cli/demo"
	"lanai/admin/client"
)

func newDemoCommand() *cobra.Command {
	var nodes int
	cmd := &cobra.Command{
		Use:   "demo [COMMAND [ARGUMENT...]]",
		Short: "Try lanai on a simulated GPU cluster",
		Long: "Run the scheduler on a simulated GPU cluster, and open the admin shell. With a command, or with\n" +
			"commands on standard input, run those and exit. It needs no root and no Torque, listens only\n" +
			"on loopback, and leaves nothing behind.",
		Example: "  lanai demo\n  lanai demo showq -i\n  lanai demo --nodes 5000 top",
		RunE: func(cmd *cobra.Command, args []string) error {
			// These signals are caught, or they would end the demo before it removes its folder.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

			code, err := runDemo(ctx, nodes, args, client.Stdio{In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()})
			switch {
			case ctx.Err() != nil:
				return exitStatus(128 + syscall.SIGINT)
			case errors.Is(err, syscall.EPIPE):
				return exitStatus(128 + syscall.SIGPIPE)
			case err == nil && code != 0:
				return exitStatus(code)
			}
			return err
		},
	}
	cmd.Flags().SetInterspersed(false) // later flags are the admin command's
	cmd.Flags().IntVar(&nodes, "nodes", demo.DefaultNodes, "simulate `N` nodes")
	return cmd
}

func runDemo(ctx context.Context, nodes int, args []string, stdio client.Stdio) (exitCode int, err error) {
	cluster, err := demo.Start(nodes)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	s, err := openService(ctx, cluster.Options())
	if err != nil {
		return 0, err
	}
	// The service outlives the client, which has a terminal to restore.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var background errgroup.Group
	defer func() {
		stop()
		err = errors.Join(err, background.Wait())
	}()
	background.Go(func() error { return s.run(running) })

	interactive := len(args) == 0 && isTerminal(stdio.In) && isTerminal(stdio.Out)
	if nodes > demo.QuickNodes && isTerminal(stdio.Err) {
		fmt.Fprintf(stdio.Err, "Filling %d nodes with jobs...\n", nodes)
	}
	if err := cluster.WarmUp(ctx, s.daemon); err != nil {
		return 0, fmt.Errorf("starting the demo's jobs: %w", err)
	}
	background.Go(func() error { return cluster.Run(running, s.daemon) })

	remote, sshLine, err := cluster.Login(s.admin)
	if err != nil {
		return 0, err
	}
	if interactive {
		if _, err := remote.Run(ctx, []string{"top", "--lines", "15"}, stdio); err != nil {
			return 0, err
		}
		fmt.Fprint(stdio.Out, demo.Tour(s.daemon.View(), sshLine))
	}
	if len(args) > 0 || interactive {
		return remote.Run(ctx, args, stdio)
	}
	// With no command at all, as under "docker run" without -it, there is still something to see.
	input := &watchedReader{Reader: stdio.In}
	exitCode, err = remote.Run(ctx, nil, client.Stdio{In: input, Out: stdio.Out, Err: stdio.Err})
	if err != nil || input.gave.Load() {
		return exitCode, err
	}
	defer fmt.Fprintln(stdio.Err, "\nRun the demo on a terminal for the admin shell, or give it a command: lanai demo showq")
	return remote.Run(ctx, []string{"top"}, stdio)
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// watchedReader notes whether there was anything to read.
type watchedReader struct {
	io.Reader
	gave atomic.Bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.gave.Store(true)
	}
	return n, err
}
