package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lanai/admin/cli/install"
	"lanai/admin/cli/msub"
	"lanai/admin/command"
)

// usualCommandDirs are searched for Maui's commands beside the PATH, which sudo shortens.
var usualCommandDirs = []string{"/usr/local/maui/bin", "/opt/maui/bin", "/usr/local/bin", "/usr/bin"}

type initOptions struct {
	install.Installer
	head                     string // with --client
	keyFiles                 []string
	replaceMaui, restoreMaui bool
}

func newInitCommand() *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Install the configuration, keys files, systemd unit and command links",
		Long: `Install this program, /etc/lanai with a configuration and the keys files, the state
folder, a systemd unit, and links named showq, checkjob and so on.

Whatever exists is kept, so it is safe to run again. Nothing is started. Where
Maui's commands are found, no links are made until you give --replace-maui.

With --client, set up a login or compute node instead: this program, the links, a
key, and the relay that takes users' commands to the head node. The relay is
enabled and started. It prints the one line to run on the head node.`,
		Example: `  lanai init --admin-key ~/.ssh/id_ed25519.pub
  lanai init --replace-maui
  lanai init --client head
  lanai init --client head --root /images/compute
  lanai init --root debian/lanai --bin-dir /usr/bin --unit-dir /usr/lib/systemd/system`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Out = cmd.OutOrStdout()
			err := o.run(cmd.Context(), cmd.Flags().Changed("client"))
			if errors.Is(err, fs.ErrPermission) {
				return fmt.Errorf("%w; run this as root, or try it with --root", err)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.keyFiles, "admin-key", nil, "let the public keys in this `file` log in as admin")
	flags.StringVar(&o.head, "client", "", "set up a login or compute node, for the lanai on `HEAD`[:PORT]")
	flags.BoolVar(&o.replaceMaui, "replace-maui", false, "put links in place of Maui's commands, and keep those as NAME.maui")
	flags.BoolVar(&o.restoreMaui, "restore-maui", false, "only put Maui's commands back, and remove the links")
	flags.StringArrayVar(&o.Search, "maui-bin", nil, "the `folder` of Maui's commands, if not in the PATH or "+usualCommandDirs[0])
	flags.StringVar(&o.BinDir, "bin-dir", "", "the `folder` for the program and its links (default /usr/local/bin, or /usr/bin if it is there)")
	flags.StringVar(&o.UnitDir, "unit-dir", "/etc/systemd/system", "the `folder` for the systemd unit")
	flags.StringVar(&o.Root, "root", "", "install under this `folder`, as if it were /")
	cmd.MarkFlagsMutuallyExclusive("restore-maui", "replace-maui")
	cmd.MarkFlagsMutuallyExclusive("restore-maui", "admin-key")
	cmd.MarkFlagsMutuallyExclusive("client", "admin-key")
	cmd.MarkFlagsMutuallyExclusive("client", "restore-maui")
	return cmd
}

func (o *initOptions) run(ctx context.Context, asClient bool) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	if executable == "/usr/bin/lanai" {
		o.BinDir = cmp.Or(o.BinDir, "/usr/bin")
	}
	o.BinDir = cmp.Or(o.BinDir, "/usr/local/bin")
	for _, dir := range append([]string{o.BinDir, o.UnitDir}, o.Search...) {
		if !filepath.IsAbs(dir) {
			return fmt.Errorf("%q is not a full path", dir)
		}
	}
	o.Commands = append(command.LinkNames(), msub.Name)
	o.Search = slices.Concat(o.Search, filepath.SplitList(os.Getenv("PATH")), usualCommandDirs)
	if o.restoreMaui {
		return o.RestoreMaui()
	}
	if asClient {
		return o.installClient(ctx, executable)
	}
	return o.install(executable)
}

func (o *initOptions) install(executable string) error {
	var keys [][]byte
	for _, file := range o.keyFiles {
		lines, err := install.ReadKeys(file)
		if err != nil {
			return fmt.Errorf("--admin-key: %w", err)
		}
		keys = append(keys, lines...)
	}
	config, err := o.Files(executable)
	if err != nil {
		return err
	}
	if err := o.AddKeys(config.Admin.AdminKeys, keys); err != nil {
		return err
	}
	if o.replaceMaui {
		if err := o.ReplaceMaui(); err != nil {
			return err
		}
	}
	linked, err := o.Links()
	if err != nil || o.replaceMaui {
		return err
	}

	next := []string{"lanai check", "systemctl daemon-reload && systemctl enable lanai && systemctl start lanai"}
	if !linked {
		next = []string{
			"lanai import maui.cfg > /etc/lanai/lanai.toml",
			"lanai check --monitor",
			"lanai serve --monitor          # beside Maui; changes nothing",
			"lanai init --replace-maui      # once lanai has taken over",
		}
	}
	if listed, _ := install.ReadKeys(filepath.Join(o.Root, config.Admin.AdminKeys)); len(listed) == 0 {
		next = append(next, "lanai init --admin-key KEY.pub # to log in over SSH")
	}
	_, err = fmt.Fprintf(o.Out, "\nNext:\n  %s\n", strings.Join(next, "\n  "))
	return err
}
