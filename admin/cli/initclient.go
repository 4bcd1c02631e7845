package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"lanai/admin/cli/install"
	"lanai/admin/client"
)

var hostAndPort = regexp.MustCompile(`^([[:alnum:]][[:alnum:]._-]*|\[[[:xdigit:]:.]+\])(:[1-9]\d{0,4})?$`)

// installClient sets up a login or compute node, or an image of one.
func (o *initOptions) installClient(ctx context.Context, executable string) error {
	if !hostAndPort.MatchString(o.head) {
		return fmt.Errorf("--client takes the host on which lanai runs, such as head or head:2222, and not %q", o.head)
	}
	if o.Root == "" && isThisHost(client.HostName(o.head)) {
		return errors.New("--client is for the other hosts: the users of this one reach lanai already. For an image, add --root")
	}
	key, err := o.ClientFiles(executable, o.head)
	if err != nil {
		return err
	}
	if o.replaceMaui {
		if err := o.ReplaceMaui(); err != nil {
			return err
		}
	}
	linked, err := o.Links()
	if err != nil {
		return err
	}

	name := "nodes"
	if host, err := os.Hostname(); err == nil && o.Root == "" {
		name, _, _ = strings.Cut(host, ".")
	}
	next := fmt.Sprintf("\nNext, as root on %s:\n  lanai admit %s %s\n", client.HostName(o.head), name, bytes.TrimSpace(ssh.MarshalAuthorizedKey(key)))
	if !linked {
		next += "\nOnce lanai has taken over, here:\n  lanai init --client " + o.head + " --replace-maui\n"
	}
	switch _, noSystemd := os.Stat("/run/systemd/system"); { // the test that sd_booted makes
	case o.Root != "":
	case noSystemd != nil:
		next += "\nsystemd is not running here. If this host boots without it, have root run this at boot, and now:\n  lanai relay &\n"
	default:
		err = o.startRelay(ctx)
	}
	_, printErr := fmt.Fprint(o.Out, next)
	return errors.Join(err, printErr)
}

func (o *initOptions) startRelay(ctx context.Context) error {
	for _, args := range [][]string{{"daemon-reload"}, {"start", install.RelayUnit}} {
		if out, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(out))
		}
	}
	_, err := fmt.Fprintf(o.Out, "%-8s %s\n", "started", install.RelayUnit)
	return err
}
