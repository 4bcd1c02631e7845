package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"lanai/admin/cli/install"
	"lanai/admin/client"
	"lanai/admin/server"
	"lanai/conf"
)

func newRelayCommand() *cobra.Command {
	var dir, socket string
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Pass this host's commands on to the head node, in the foreground",
		Long: `Serve the local socket on a login or compute node. The kernel says who each caller
is, and the relay passes the command on to the head node in that user's name.

"lanai init --client" installs it as a service. It logs to standard error.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := install.HeadOf(dir)
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf(`%w; run "lanai init --client HEAD" first`, err)
			} else if err != nil {
				return err
			}
			key, err := server.LoadHostKey(dir)
			if err != nil {
				return fmt.Errorf("this host's key: %w", err)
			}
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			head := &client.Head{Host: host, Signer: key, KeyFile: filepath.Join(dir, install.HeadKeyFile), Log: log}
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP) // a closed log or terminal must not stop it
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			relay, err := server.ListenRelay(socket, head, log)
			if err != nil {
				return err
			}
			log.Info("relaying", "version", Version(), "head", host, "key", ssh.FingerprintSHA256(key.PublicKey()))
			notifySystemd(systemd.SdNotifyReady)
			return relay.Serve(ctx)
		},
	}
	cmd.Flags().StringVar(&dir, "dir", install.ClientDir, "the `folder` with the head's name and this host's key")
	cmd.Flags().StringVar(&socket, "socket", conf.Default().Admin.Socket, "the `path` of the socket to serve")
	return cmd
}
