package cli

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lanai/admin/cli/msub"
	"lanai/admin/client"
	"lanai/admin/command"
)

// exitStatus ends the program with that status, its cause having been printed.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

func (r route) run(cmd *cobra.Command, args []string) error {
	c, err := r.client()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
	defer stop()
	code, err := c.Run(ctx, args, client.Stdio{In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()})
	if err == nil && code != 0 {
		return exitStatus(code)
	}
	return err
}

func newShellCommand() *cobra.Command {
	var r route
	cmd := &cobra.Command{
		Use:     "shell",
		Short:   "Open the admin prompt, or run the commands on standard input",
		Example: "  lanai shell\n  lanai shell --host head < commands.txt",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return r.run(cmd, nil) },
	}
	r.declare(cmd.Flags())
	return cmd
}

// addAdminCommands makes "lanai showq" and the rest pass their arguments on to the scheduler.
func addAdminCommands(root *cobra.Command) {
	const own, passed = "own", "admin"
	root.AddGroup(&cobra.Group{ID: own, Title: "Commands:"}, &cobra.Group{ID: passed, Title: "Commands of a running scheduler:"})
	for _, cmd := range root.Commands() {
		cmd.GroupID = own
	}
	root.SetHelpCommandGroupID(own)
	root.SetCompletionCommandGroupID(own)
	for _, name := range command.Names() {
		cmd := &cobra.Command{
			Use: name, Short: command.Summary(name), GroupID: passed,
			DisableFlagParsing: true, RunE: passOn, ValidArgsFunction: askForCompletions,
		}
		cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { _ = passOn(cmd, []string{"--help"}) })
		root.AddCommand(cmd)
	}
}

func passOn(cmd *cobra.Command, args []string) error {
	r, args, err := takeRoute(args)
	if err != nil {
		return err
	}
	if slices.Contains(args, "--version") {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "lanai", Version())
		return err
	}
	args = append([]string{cmd.Name()}, args...)
	if !command.Help(args, cmd.OutOrStdout()) {
		return r.run(cmd, args)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	r.declare(flags)
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "\nReaching the scheduler:\n%s", flags.FlagUsages())
	return err
}

func askForCompletions(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var words strings.Builder
	if r, args, err := takeRoute(args); err == nil {
		if c, err := r.client(); err == nil {
			// With no scheduler there is nothing to offer, and nowhere to say so.
			_, _ = c.Run(cmd.Context(), slices.Concat([]string{command.CompleteCommand, cmd.Name()}, args, []string{typed}),
				client.Stdio{In: strings.NewReader(""), Out: &words, Err: io.Discard})
		}
	}
	return strings.Fields(words.String()), cobra.ShellCompDirectiveNoFileComp
}

// arguments returns the program's arguments, with the name of the link that it
// was started through, such as showq, in front.
func arguments(argv []string) []string {
	if name := filepath.Base(argv[0]); name == msub.Name || slices.Contains(command.Names(), name) {
		return append([]string{name}, argv[1:]...)
	}
	return argv[1:]
}
