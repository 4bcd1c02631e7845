package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"lanai/conf"
	"lanai/conf/maui"
	"lanai/sched"
	"lanai/sched/store"
	"lanai/sched/units"
)

type importOptions struct {
	nodesFile, mauiHome, config, stateDir string
}

func newImportCommand() *cobra.Command {
	var options importOptions
	cmd := &cobra.Command{
		Use:   "import maui.cfg",
		Short: "Convert Maui's configuration, and optionally its state",
		Long: `Write a lanai.toml that keeps the policy of a maui.cfg to standard output.

Standard error accounts for every line as carried over, not needed or
unsupported, and says where lanai will behave differently.

With --state, fairshare history and reservations are copied from Maui's home
folder into lanai's state. Stop lanai first. Running it again counts nothing
twice. Maui's files are only read.`,
		Example: `  lanai import /usr/local/maui/maui.cfg > /etc/lanai/lanai.toml
  lanai import /usr/local/maui/maui.cfg --state /usr/local/maui > /dev/null`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one file, as in: lanai import /usr/local/maui/maui.cfg")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return options.run(args[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.nodesFile, "nodes", "", "turn host expressions into exact lists, with Torque's server_priv/nodes `file`")
	flags.StringVar(&options.mauiHome, "state", "", "also import history and reservations from Maui's home `folder`")
	flags.StringVar(&options.config, "config", "", "with --state, the `file` that names lanai's state_dir (default "+conf.DefaultPath+")")
	flags.StringVar(&options.stateDir, "state-dir", "", "with --state, lanai's state `folder` itself")
	cmd.MarkFlagsMutuallyExclusive("config", "state-dir")
	return cmd
}

func (o importOptions) run(path string, stdout, stderr io.Writer) (err error) {
	if o.mauiHome == "" && o.config+o.stateDir != "" {
		return errors.New("--config and --state-dir say where --state imports to; the TOML goes to standard output")
	}
	var nodes []string
	if o.nodesFile != "" {
		if nodes, err = maui.ReadNodes(o.nodesFile); err != nil {
			return err
		}
	}
	result, err := maui.Import(path, nodes)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(stdout, result.TOML); err != nil {
		return err
	}
	if err := result.WriteReport(stderr); err != nil || o.mauiHome == "" {
		return err
	}
	return o.importState(result, nodes, stderr)
}

func (o importOptions) importState(result *maui.Result, nodes []string, stderr io.Writer) error {
	now := sched.Time(time.Now().Unix())
	state, err := result.ReadState(o.mauiHome, nodes, now)
	if err != nil {
		return err
	}
	if o.stateDir == "" {
		config, err := conf.Load(o.config)
		if err != nil {
			return err
		}
		o.stateDir = config.StateDir
	}
	db, err := store.Open(o.stateDir)
	if locked := (*store.LockedError)(nil); errors.As(err, &locked) {
		return fmt.Errorf("%w; stop lanai, import, and start it again", err)
	}
	if err != nil {
		return err
	}
	released, err := saveImport(db, state, now)
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	fmt.Fprintf(stderr, "\nImported into %s: fairshare windows: %d, reservations: %d.\n", o.stateDir, state.Windows, len(state.Reservations))
	for _, r := range state.Reservations {
		fmt.Fprintf(stderr, "  %s: %s, from %s for %s\n", r.Name, units.FormatHosts(r.Nodes),
			time.Unix(int64(r.Windows[0].Start), 0).Format(time.DateTime), sched.Duration(r.Windows[0].End-r.Windows[0].Start))
	}
	for _, name := range released {
		fmt.Fprintf(stderr, "  %s: removed, since Maui no longer has it\n", name)
	}
	for _, warning := range state.Warnings {
		fmt.Fprintln(stderr, "  - "+warning)
	}
	return nil
}

func saveImport(db *store.Store, state *maui.State, now sched.Time) (released []string, err error) {
	const actor = "lanai import"
	held, err := db.Load(context.Background())
	if err != nil {
		return nil, err
	}
	if err := db.Import(actor, now, state.Figures, state.Reservations); err != nil {
		return nil, err
	}
	released = state.Released(held.Reservations)
	removal := store.NewBatch()
	for _, name := range released {
		removal.Reservations[name] = nil
		removal.Audit = append(removal.Audit, store.Entry{Time: now, Actor: actor, Action: "release reservation", Target: name})
	}
	return released, db.Commit(removal)
}
