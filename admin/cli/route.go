package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin/cli/install"
	"lanai/admin/client"
	"lanai/conf"
)

// A route says how to reach the scheduler.
type route struct {
	host, port, keyFile, knownHosts, config, socket string
}

func (r *route) declare(flags *pflag.FlagSet) {
	flags.StringVar(&r.host, "host", "", "go over SSH to `HOST`[:PORT]; by default $LANAI_HOST")
	flags.StringVar(&r.port, "port", "", "its SSH `PORT`; by default 2222")
	flags.StringVar(&r.keyFile, "keyfile", "", "the private key `FILE`; by default the agent's and those in ~/.ssh")
	flags.StringVar(&r.knownHosts, "known-hosts", "", "check the host's key against `FILE`, and not ssh's own files")
	flags.StringVar(&r.socket, "socket", "", "the local socket's `PATH`; by default $LANAI_SOCKET, or as configured")
	flags.StringVar(&r.config, "config", "", "the configuration `FILE` that names the socket")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "configfile" { // Maui's spelling
			return "config"
		}
		return pflag.NormalizedName(name)
	})
}

// takeRoute removes the flags of a route from args, wherever they stand. pflag
// reads them one at a time, since it would drop or refuse the command's own flags.
func takeRoute(args []string) (r route, rest []string, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	r.declare(flags)
	for len(args) > 0 && args[0] != "--" {
		name, _, joined := strings.Cut(args[0], "=")
		name, long := strings.CutPrefix(name, "--")
		flag, length := flags.Lookup(name), 1
		if !long || flag == nil {
			rest, args = append(rest, args[0]), args[1:]
			continue
		}
		if !joined {
			length = min(2, len(args))
		}
		if flags.Parse(args[:length]) != nil || flag.Value.String() == "" {
			return r, nil, fmt.Errorf("--%s needs a value", flag.Name)
		}
		args = args[length:]
	}
	return r, append(rest, args...), nil
}

func (r route) client() (client.Client, error) {
	if r.socket == "" && r.config == "" {
		r.host = cmp.Or(r.host, os.Getenv("LANAI_HOST"))
	}
	// Programs written for Maui pass --host even on the head node itself, where they
	// have no SSH key. They get the socket.
	head, _ := install.HeadOf(install.ClientDir) // empty unless this is a client host
	if r.host != "" && (r.port != "" || r.keyFile != "" || !isThisHost(r.host) && !r.isForRelay(head)) {
		port, err := strconv.ParseUint(cmp.Or(r.port, "0"), 10, 16)
		if err != nil {
			return nil, fmt.Errorf("--port=%s is not a port", r.port)
		}
		return client.Remote{Host: r.host, Port: int(port), KeyFile: r.keyFile, KnownHosts: r.knownHosts}, nil
	}
	if r.port != "" {
		return nil, errors.New("--port needs --host")
	}
	socket, err := r.socketPath()
	return client.Local{Socket: socket, Head: head}, err
}

// isForRelay reports whether --host names this client host's head, for a user who
// has not set up SSH to it. One who has keeps the role of her key.
func (r route) isForRelay(head string) bool {
	return head != "" && r.knownHosts == "" && sameHost(r.host, client.HostName(head)) && !client.Remote{Host: r.host}.KnowsHost()
}

func isThisHost(host string) bool {
	name, _ := os.Hostname() // without one, only localhost is known
	return host == "localhost" || sameHost(host, name)
}

// sameHost lets a short name stand for a qualified one.
func sameHost(a, b string) bool {
	short := func(name string) string { return strings.ToLower(strings.Split(name, ".")[0]) }
	qualified := strings.Contains(a, ".") && strings.Contains(b, ".")
	return strings.EqualFold(a, b) || !qualified && short(a) == short(b)
}

func (r route) socketPath() (string, error) {
	if r.socket != "" || r.config == "" && os.Getenv("LANAI_SOCKET") != "" {
		return cmp.Or(r.socket, os.Getenv("LANAI_SOCKET")), nil
	}
	socket, err := conf.LoadSocket(r.config)
	switch {
	case err != nil && r.config == "": // ordinary users may not be able to read the default file
		return conf.Default().Admin.Socket, nil
	case err == nil && socket == "":
		return "", errors.New("admin.socket is turned off in the configuration; use --host")
	}
	return socket, err
}
