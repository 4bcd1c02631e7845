package install

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"lanai/admin/server"
)

// ClientDir holds what a client host knows: the head's name, the head's public key,
// and the private key by which the head admits this host.
const ClientDir = "/etc/lanai/client"

// The files in [ClientDir], beside the private key.
const (
	headFile    = "head"
	HeadKeyFile = "head.pub"
)

// RelayUnit is the name of the systemd unit on a client host.
const RelayUnit = "lanai-relay.service"

//go:embed lanai-relay.service
var relayUnitTemplate string

// HeadOf returns the HOST[:PORT] that a client host's folder names.
func HeadOf(clientDir string) (string, error) {
	text, err := os.ReadFile(filepath.Join(clientDir, headFile))
	return strings.TrimSpace(string(text)), err
}

// ClientFiles installs a copy of the program at executable, [ClientDir], and the
// relay's unit, enabled. It returns the key that the head must admit. Nothing in
// them names this host, so they may be copied to any number of others.
func (in *Installer) ClientFiles(executable, head string) (ssh.PublicKey, error) {
	name := filepath.Join(ClientDir, headFile)
	if current, err := HeadOf(in.real(ClientDir)); err == nil && current != head {
		return nil, fmt.Errorf("this host is a client of %s. To change that, edit %s, and restart the relay", current, name)
	}
	if err := in.create(name, []byte(head+"\n"), 0o644); err != nil {
		return nil, err
	}
	keyFile, verb := filepath.Join(ClientDir, server.HostKeyName), "created"
	if exists(in.real(keyFile)) {
		verb = "kept"
	}
	key, err := server.LoadHostKey(in.real(ClientDir))
	if err != nil {
		return nil, err
	}
	in.say(verb, "%s", keyFile)
	if err := in.copyProgram(executable); err != nil {
		return nil, err
	}
	unit := strings.NewReplacer("{{.Program}}", unitWord(in.program()), "{{.ClientDir}}", ClientDir).Replace(relayUnitTemplate)
	if err := in.create(filepath.Join(in.UnitDir, RelayUnit), []byte(unit), 0o644); err != nil {
		return nil, err
	}
	return key.PublicKey(), in.enable(RelayUnit)
}

// enable makes the link that "systemctl enable" would, since an image has no systemd to ask.
func (in *Installer) enable(unit string) error {
	link := filepath.Join(in.UnitDir, "multi-user.target.wants", unit)
	if err := makeDirs(filepath.Dir(in.real(link))); err != nil {
		return err
	}
	err := os.Symlink(filepath.Join(in.UnitDir, unit), in.real(link))
	switch {
	case errors.Is(err, fs.ErrExist):
		in.say("kept", "%s", link)
	case err != nil:
		return err
	default:
		in.say("created", "%s", link)
	}
	return nil
}
