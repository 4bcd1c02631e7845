package cli

import (
	"errors"
	"os/exec"

	"github.com/spf13/cobra"

	"lanai/admin/cli/msub"
)

func newMsubCommand() *cobra.Command {
	return &cobra.Command{
		Use:   msub.Name + " [--xml] [qsub's options] [SCRIPT [ARGUMENT...]]",
		Short: "Submit a job that was written for Moab, through qsub",
		Long: `Run qsub as you, with the script's #MSUB and #MOAB lines read as #PBS lines, and
print the job's id as showq gives it. With --xml, print it as Moab's XML.
With no script, read one from standard input. The scheduler takes no part.`,
		Example:            "  msub -l nodes=2:ppn=8,walltime=4:00:00 job.sh",
		DisableFlagParsing: true, DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && args[0] == "--help" { // -h holds the job
				return cmd.Help()
			}
			err := msub.Submit(cmd.Context(), args, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
			if failed, ran := errors.AsType[*exec.ExitError](err); ran && failed.ExitCode() > 0 {
				return exitStatus(failed.ExitCode())
			}
			return err
		},
	}
}
