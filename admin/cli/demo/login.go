package demo

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"lanai/admin/client"
	"lanai/admin/server"
)

const keyName = "id_ed25519"

// makeKey makes the administrator's key, and lists it.
func (c *Cluster) makeKey() error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	if c.signer, err = ssh.NewSignerFromKey(private); err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "demo")
	if err != nil {
		return err
	}
	listed := ssh.MarshalAuthorizedKey(c.signer.PublicKey())
	return errors.Join(
		os.WriteFile(filepath.Join(c.dir, keyName), pem.EncodeToMemory(block), 0o600),
		os.WriteFile(c.config.Admin.AdminKeys, append(listed[:len(listed)-1], " demo\n"...), 0o600))
}

// Login returns two ways to the administrator's shell: a client, and a command
// line for OpenSSH that neither reads nor changes the user's own ~/.ssh.
func (c *Cluster) Login(server *server.Server) (remote client.Remote, sshLine string, err error) {
	address := server.SSHAddr()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return remote, "", fmt.Errorf("the SSH port did not open: %w", err)
	}
	config, knownHosts := filepath.Join(c.dir, "ssh"), filepath.Join(c.dir, "known_hosts")
	err = errors.Join(
		os.WriteFile(knownHosts, fmt.Appendln(nil, knownhosts.Line([]string{address}, server.HostKey())), 0o600),
		os.WriteFile(config, fmt.Appendf(nil, "IdentityFile %q\nIdentitiesOnly yes\nUserKnownHostsFile %q\n", filepath.Join(c.dir, keyName), knownHosts), 0o600))
	if strings.ContainsAny(config, " \t'\"$&;()*?") {
		config = "'" + strings.ReplaceAll(config, "'", `'\''`) + "'"
	}
	remote = client.Remote{Host: address, Signer: c.signer, HostKey: server.HostKey()}
	return remote, fmt.Sprintf("ssh -F %s -p %s admin@%s", config, port, host), err
}
