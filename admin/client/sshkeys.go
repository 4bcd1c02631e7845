package client

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/term"
)

// userSSHFiles lists those of the named files in ~/.ssh that exist.
func userSSHFiles(names ...string) []string {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(home, ".ssh", name))
	}
	return existing(paths...)
}

func existing(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
}

func (r Remote) knownHosts() (ssh.HostKeyCallback, error) {
	if r.KnownHosts != "" {
		return knownhosts.New(existing(r.KnownHosts)...)
	}
	return knownhosts.New(append(userSSHFiles("known_hosts"), existing("/etc/ssh/ssh_known_hosts")...)...)
}

// KnowsHost reports whether the known hosts list a key for the host. Without one, no login can succeed.
func (r Remote) KnowsHost() bool {
	check, err := r.knownHosts()
	if err != nil {
		return false
	}
	// The library says which keys it knows only when it is shown another.
	nobodys, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return false
	}
	mismatch, ok := errors.AsType[*knownhosts.KeyError](check(r.address(), &net.TCPAddr{}, nobodys))
	return ok && len(mismatch.Want) > 0
}

func (r Remote) hostKeyCheck() (ssh.HostKeyCallback, error) {
	if r.HostKey != nil {
		return ssh.FixedHostKey(r.HostKey), nil
	}
	check, err := r.knownHosts()
	if err != nil {
		return nil, err
	}
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		err := check(host, remote, key)
		var mismatch *knownhosts.KeyError
		if !errors.As(err, &mismatch) {
			return err
		}
		if len(mismatch.Want) > 0 {
			known := mismatch.Want[0]
			return fmt.Errorf("the host key of %s has changed to %s, so someone may be posing as it. If the change is expected, remove %s:%d",
				host, ssh.FingerprintSHA256(key), known.Filename, known.Line)
		}
		return fmt.Errorf("the host key of %s is not known. If the scheduler's log shows %s, add this line to ~/.ssh/known_hosts:\n%s",
			host, ssh.FingerprintSHA256(key), knownhosts.Line([]string{host}, key))
	}, nil
}

// signers lists the keys to try.
func (r Remote) signers(ctx context.Context, console *console) ([]ssh.Signer, error) {
	if r.Signer != nil {
		return []ssh.Signer{r.Signer}, nil
	}
	signers := agentSigners(ctx)
	if r.KeyFile != "" {
		signer, err := loadKeyFile(r.KeyFile, signers, console)
		return []ssh.Signer{signer}, err
	}
	var faults []error
	for _, path := range userSSHFiles("id_ed25519", "id_ecdsa", "id_rsa") {
		asker := console
		if len(signers) > 0 {
			asker = nil // ask for a passphrase only when there is nothing else to try
		}
		if signer, err := loadKeyFile(path, signers, asker); err != nil {
			faults = append(faults, err)
		} else if findSigner(signers, signer.PublicKey()) == nil {
			signers = append(signers, signer)
		}
	}
	if len(signers) == 0 {
		return nil, errors.Join(append(faults, errors.New("no SSH key to log in with: load one into ssh-agent, or name one with --keyfile"))...)
	}
	return signers, nil
}

// agentSigners is empty if no agent answers: ssh too carries on without one.
func agentSigners(ctx context.Context) []ssh.Signer {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK"))
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	signers, _ := agent.NewClient(conn).Signers()
	return signers
}

// loadKeyFile reads a private key. One with a passphrase is taken from those
// already unlocked, or else the passphrase is asked for, if console can.
func loadKeyFile(path string, unlocked []ssh.Signer, console *console) (ssh.Signer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(text)
	var locked *ssh.PassphraseMissingError
	if errors.As(err, &locked) {
		if signer := findSigner(unlocked, locked.PublicKey); signer != nil {
			return signer, nil
		}
		var passphrase []byte
		if passphrase, err = askPassphrase(path, console); err != nil {
			return nil, err
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(text, passphrase)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s as a private key: %w", path, err)
	}
	return signer, nil
}

func askPassphrase(path string, console *console) ([]byte, error) {
	if console != nil {
		if fd, typing := terminalFD(console.In); typing {
			_, _ = fmt.Fprintf(console.Err, "Passphrase for %s: ", path)
			defer fmt.Fprintln(console.Err)
			return term.ReadPassword(fd)
		}
	}
	return nil, fmt.Errorf("%s has a passphrase: load it with ssh-add", path)
}

func findSigner(signers []ssh.Signer, key ssh.PublicKey) ssh.Signer {
	for _, signer := range signers {
		if key != nil && bytes.Equal(signer.PublicKey().Marshal(), key.Marshal()) {
			return signer
		}
	}
	return nil
}

func fingerprints(signers []ssh.Signer) string {
	var list []string
	for _, signer := range signers {
		list = append(list, ssh.FingerprintSHA256(signer.PublicKey()))
	}
	return strings.Join(list, ", ")
}
