// Package cli is the command line of the lanai program.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// subcommands builds the commands that the program runs itself.
var subcommands = []func() *cobra.Command{
	newAdmitCommand,
	newBackupCommand,
	newCheckCommand,
	newDemoCommand,
	newGPUReportCommand,
	newImportCommand,
	newInitCommand,
	newMsubCommand,
	newRelayCommand,
	newRestoreCommand,
	newServeCommand,
	newShellCommand,
	newSimulateCommand,
	newVersionCommand,
}

// Main runs the program and returns its exit status.
func Main() int {
	return run(arguments(os.Args), os.Stdout, os.Stderr)
}

func run(args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.Execute()
	if status, said := errors.AsType[exitStatus](err); said {
		return int(status)
	}
	if err != nil {
		fmt.Fprintln(stderr, "lanai:", err)
		return 1
	}
	return 0
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "lanai",
		Short:         "A scheduler for Torque clusters, with or without GPUs",
		Version:       Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, newCommand := range subcommands {
		root.AddCommand(newCommand())
	}
	addAdminCommands(root)
	return root
}
