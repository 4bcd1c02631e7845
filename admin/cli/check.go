package cli

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"lanai/admin/cli/check"
	"lanai/conf"
)

func newCheckCommand() *cobra.Command {
	var (
		path            string
		offline, asJSON bool
		options         check.Options
	)
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the configuration and the cluster, and say how to mend each fault",
		Long: `Check the configuration, the keys and the permissions of lanai's files. Then,
unless --offline, check Torque: rights, settings, nodes, GPUs, queues and waiting
jobs, and that no other scheduler runs. Count the jobs of the last 90 days that a
word of their request would now block. Nothing is changed.

Run it as the user that lanai runs as. The exit status is 1 if there is a fault,
and 0 if there are only warnings.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var report check.Report
			if config := report.Config(path); config != nil && !offline {
				report.Cluster(cmd.Context(), config, options)
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			} else {
				err = report.WriteText(cmd.OutOrStdout())
			}
			if err == nil && report.Count(check.Fault) > 0 {
				err = errors.New("the check found faults")
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&path, "config", "", "the configuration `file` (default "+conf.DefaultPath+")")
	flags.BoolVar(&offline, "offline", false, "leave the cluster out")
	flags.BoolVar(&options.Monitor, "monitor", false, "check for serve --monitor, beside which another scheduler may run")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
