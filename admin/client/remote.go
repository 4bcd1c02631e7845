package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"lanai/admin"
	"lanai/admin/internal/wire"
)

// defaultPort is where the SSH server listens unless configured otherwise.
const defaultPort = 2222

// Remote is a client of a scheduler's SSH port.
type Remote struct {
	Host string // [user@]host[:port]; the user makes no difference
	Port int    // overrides a port in Host; with neither, defaultPort

	KeyFile string     // a private key; by default the agent's keys and those in ~/.ssh
	Signer  ssh.Signer // used instead of any file or agent

	KnownHosts string        // by default ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts
	HostKey    ssh.PublicKey // required instead of consulting any file
}

// Run implements [Client].
func (r Remote) Run(ctx context.Context, args []string, stdio Stdio) (exitCode int, err error) {
	return run(ctx, args, stdio, r.exchange)
}

func (r Remote) address() string {
	host := r.Host[strings.LastIndexByte(r.Host, '@')+1:]
	port := strconv.Itoa(defaultPort)
	if h, p, err := net.SplitHostPort(host); err == nil {
		host, port = h, p
	}
	if r.Port != 0 {
		port = strconv.Itoa(r.Port)
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), port)
}

// HostName returns the host of a [user@]host[:port].
func HostName(address string) string {
	host, _, _ := net.SplitHostPort(Remote{Host: address}.address())
	return host
}

// connect logs in. The connection closes when ctx ends.
func (r Remote) connect(ctx context.Context, console *console) (*ssh.Client, error) {
	address := r.address()
	checkHost, err := r.hostKeyCheck()
	if err != nil {
		return nil, err
	}
	signers, err := r.signers(ctx, console)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the scheduler, whose SSH port is open only while it runs and has a key listed: %w", err)
	}
	defer time.AfterFunc(wire.LoginTimeout, func() { _ = conn.Close() }).Stop()

	client, err := logIn(conn, address, signers, checkHost)
	if errors.Is(err, errKeysRefused) {
		return nil, fmt.Errorf("%s accepted none of your keys (%s): one must be listed in its admin, operator or viewer keys file", address, fingerprints(signers))
	}
	return client, err
}

func (r Remote) exchange(ctx context.Context, fail func(error), command string, console *console) (exitCode int, err error) {
	if len(command) > wire.MaxSSHCommand {
		return 0, fmt.Errorf("SSH carries at most %d KiB of arguments: split the command, or give it on standard input", wire.MaxSSHCommand>>10)
	}
	client, err := r.connect(ctx, console)
	if err != nil {
		return 0, err
	}
	// ssh.Session would hide the server's request for input.
	channel, requests, err := client.OpenChannel("session", nil)
	if err != nil {
		return 0, fmt.Errorf("opening a session: %w", err)
	}
	if err := startCommand(channel, command, console); err != nil {
		return 0, err
	}
	console.followSize(ctx, func(size admin.Size) {
		_, _ = channel.SendRequest("window-change", false, ssh.Marshal(wire.WindowChange{Columns: uint32(size.Width), Rows: uint32(size.Height)}))
	})

	var copying sync.WaitGroup
	var outputErr error
	copying.Go(func() {
		if _, outputErr = io.Copy(console.Out, channel); outputErr != nil {
			fail(&streamError{"writing standard output", outputErr})
		}
	})
	copying.Go(func() { _, _ = io.Copy(console.Err, channel.Stderr()) })

	var status wire.ExitStatus
	err = errConnectionLost
	for request := range requests {
		switch request.Type {
		case "exit-status":
			err = ssh.Unmarshal(request.Payload, &status)
		case wire.RequestInput:
			if err := console.takeKeys(); err != nil {
				fail(&streamError{"reading standard input", err})
			}
			go forwardInput(channel, console.In, fail)
		}
		_ = request.Reply(false, nil)
	}
	copying.Wait()
	return int(status.Code), cmp.Or(outputErr, err)
}

func startCommand(channel ssh.Channel, command string, console *console) error {
	if terminal := console.terminal; terminal != nil {
		if terminal.NoColor {
			_, _ = channel.SendRequest("env", false, ssh.Marshal(wire.EnvRequest{Name: "NO_COLOR", Value: "1"}))
		}
		pty := wire.PTYRequest{Term: terminal.Term, Columns: uint32(terminal.Size.Width), Rows: uint32(terminal.Size.Height), Modes: "\x00"}
		if granted, _ := channel.SendRequest("pty-req", true, ssh.Marshal(pty)); !granted {
			console.terminal = nil // the key has no-pty
		}
	}
	kind, payload := "shell", []byte(nil)
	if command != "" {
		kind, payload = "exec", ssh.Marshal(wire.ExecRequest{Command: command})
	}
	if started, err := channel.SendRequest(kind, true, payload); err != nil || !started {
		return errors.Join(errors.New("the scheduler did not start the command"), err)
	}
	return nil
}

func forwardInput(channel ssh.Channel, in io.Reader, fail func(error)) {
	// Writing to a channel that the server has closed gives io.EOF.
	if _, err := io.Copy(channel, in); err != nil && !errors.Is(err, io.EOF) {
		fail(&streamError{"sending standard input", err})
		return
	}
	_ = channel.CloseWrite()
}
