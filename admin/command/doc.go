// Package command is the tree of admin commands: Maui's, and a few of lanai's
// own. The SSH prompt, one-shot SSH commands and the local socket all use it.
//
// A command reads the daemon's last published view, mostly as the rows of
// sched/report, and changes things only through the daemon's methods. It makes
// one result value, which is printed as text or as JSON. To add a command, write
// a [spec] in a file named after it, and list it in [specs].
//
// Sites have scripts and monitoring programs that parse what Maui's commands
// print. Where a comment speaks of a parser, it means one of those.
package command
