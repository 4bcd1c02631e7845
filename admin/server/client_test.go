package server

import (
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gliderssh "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"lanai/admin/client"
)

// emptyHome keeps a test away from the keys of whoever runs it, and returns its ~/.ssh.
func emptyHome(t *testing.T) string {
	home := shortTempDir(t)
	t.Setenv("HOME", home)
	t.Setenv("SSH_AUTH_SOCK", "")
	must(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	return filepath.Join(home, ".ssh")
}

func startAgent(t *testing.T, keys ...testKey) {
	keyring := agent.NewKeyring()
	for _, key := range keys {
		must(t, keyring.Add(agent.AddedKey{PrivateKey: key.private}))
	}
	listener, err := net.Listen("unix", filepath.Join(shortTempDir(t), "agent"))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	t.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(keyring, conn) }()
		}
	}()
}

func TestRemoteChecksTheHostKey(t *testing.T) {
	s := newSite(t)
	known := filepath.Join(emptyHome(t), "known_hosts")
	remote := client.Remote{Host: s.SSHAddr(), Signer: s.admin}

	_, err := try(t.Context(), remote, nil, "mark")
	wantError(t, err, "is not known. If the scheduler's log shows "+ssh.FingerprintSHA256(s.HostKey()))
	s.logged.expect(t, ssh.FingerprintSHA256(s.HostKey()))
	_, advised, _ := strings.Cut(err.Error(), "\n")
	writeFile(t, known, advised+"\n")
	roleOf(t, remote)

	writeFile(t, known, knownhosts.Line([]string{s.SSHAddr()}, newKey(t).PublicKey())+"\n")
	_, err = try(t.Context(), remote, nil, "mark")
	wantError(t, err, "remove "+known+":1")

	remote.HostKey = newKey(t).PublicKey()
	_, err = try(t.Context(), remote, nil, "mark")
	wantError(t, err, "host key mismatch")
	if s.tree.marks.Load() != 0 {
		t.Error("a command went to an unverified host")
	}
}

func TestRemoteFindsAKey(t *testing.T) {
	s := newSite(t)
	dotSSH := emptyHome(t)
	remote := s.remote(nil)
	wantRole := func(want string) {
		t.Helper()
		if got := roleOf(t, remote); got != want {
			t.Errorf("logged in as %s, want %s", got, want)
		}
	}
	wantFailure := func(want string) {
		t.Helper()
		_, err := try(t.Context(), remote, nil, "whoami")
		wantError(t, err, want)
	}
	wantFailure("no SSH key")
	s.viewer.save(t, filepath.Join(dotSSH, "id_ed25519"))
	wantRole("viewer")
	startAgent(t, newKey(t), newKey(t), newKey(t), newKey(t), newKey(t), newKey(t), newKey(t), s.operator)
	wantRole("operator")
	remote.KeyFile = s.admin.save(t, filepath.Join(dotSSH, "admin"))
	wantRole("admin")

	writeFile(t, remote.KeyFile, s.admin.line("the public half"))
	wantFailure("as a private key")

	locked, err := ssh.MarshalPrivateKeyWithPassphrase(s.admin.private, "", []byte("sesame"))
	must(t, err)
	writeFile(t, remote.KeyFile, string(pem.EncodeToMemory(locked)))
	wantFailure("ssh-add")
	term := newTTY(t)
	done := term.run(t.Context(), remote, "whoami")
	term.press("", "Passphrase for")
	term.press("sesame\n", "admin|ssh")
	receive(t, done)
	startAgent(t, s.operator, s.admin)
	wantRole("admin")
}

func TestRemoteSendsNoCommandToAnotherSSHServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	key := newKey(t)
	other := &gliderssh.Server{
		HostSigners:      []gliderssh.Signer{key},
		PublicKeyHandler: func(gliderssh.Context, gliderssh.PublicKey) bool { return true },
		Handler:          func(gliderssh.Session) { t.Error("the command was sent") },
	}
	defer listener.Close()
	go func() { _ = other.Serve(listener) }()
	_, err = try(t.Context(), client.Remote{Host: listener.Addr().String(), Signer: key, HostKey: key.PublicKey()}, nil, "top")
	wantError(t, err, "is not lanai's SSH port")
}
