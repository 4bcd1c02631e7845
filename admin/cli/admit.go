package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"lanai/admin/cli/install"
	"lanai/conf"
	"lanai/sched/units"
)

type admitOptions struct {
	config, from string
	revoke       bool
}

func newAdmitCommand() *cobra.Command {
	var o admitOptions
	cmd := &cobra.Command{
		Use:   "admit [NAME KEY]",
		Short: "Let the users of a login or compute node run commands, or list the hosts that may",
		Long: `Admit a host on which "lanai init --client" was run; that prints the line to type
here, on the head node. Every login there then has the user role, and no more.
Hosts that boot one image share its key, so they are admitted and revoked as one.

A change holds within two seconds, with no reload. Without operands, it lists the
admitted hosts.`,
		Example: `  lanai admit login1 ssh-ed25519 AAAAC3Nza...
  lanai admit --from 10.1.0.0/16 compute ssh-ed25519 AAAAC3Nza...
  lanai admit --revoke login1`,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := o.run(args, cmd.OutOrStdout())
			if errors.Is(err, fs.ErrPermission) {
				return fmt.Errorf("%w; run this as root", err)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "accept the key only from these `addresses`, such as 10.1.0.0/16,10.2.3.4")
	flags.BoolVar(&o.revoke, "revoke", false, "take back the admission of the host with this name or fingerprint")
	flags.StringVar(&o.config, "config", "", "the configuration `file` (default "+conf.DefaultPath+")")
	cmd.MarkFlagsMutuallyExclusive("from", "revoke")
	return cmd
}

func (o admitOptions) run(args []string, out io.Writer) error {
	config, err := conf.Load(o.config)
	if err != nil {
		return err
	}
	file := install.ClientKeys(config.Admin.ClientKeys)
	switch {
	case o.revoke && len(args) != 1:
		return errors.New("name one host, as in: lanai admit --revoke login1")
	case o.revoke:
		if err := file.Revoke(args[0]); err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "%s is no longer admitted.\n", args[0])
		return err
	case len(args) == 0 && o.from == "":
		return listClients(file, out)
	case len(args) < 2:
		return errors.New(`give a name and a key: "lanai init --client" prints the whole line`)
	case config.Admin.Listen == "":
		return errors.New(`client hosts come in by the SSH port, and admin.listen is "off"`)
	}
	admitted, err := file.Admit(args[0], strings.Join(args[1:], " "), o.from)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "Admitted %s. It must be able to reach %s on this host.\n", admitted, config.Admin.Listen)
	return err
}

func listClients(file install.ClientKeys, out io.Writer) error {
	clients, err := file.List()
	if err != nil {
		return err
	}
	if len(clients) == 0 {
		_, err = fmt.Fprintln(out, `No host is admitted. Begin with "lanai init --client HEAD" on a login node.`)
	}
	for _, c := range clients {
		_, err = fmt.Fprintln(out, units.Printable(c.String()))
	}
	return err
}
