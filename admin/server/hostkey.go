package server

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
)

// HostKeyName is the name of the file that holds the private key of a head or of a client host.
const HostKeyName = "ssh_host_ed25519_key"

// LoadHostKey returns the key in a folder. It makes one the first time, and never
// replaces one that it cannot use, since every client would then report an impostor.
func LoadHostKey(dir string) (ssh.Signer, error) {
	if dir == "" {
		return nil, errors.New("there is no state folder to keep it in")
	}
	path := filepath.Join(dir, HostKeyName)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createHostKey(path)
	} else if err == nil && info.Mode()&0o077 != 0 {
		err = fmt.Errorf("%s is open to other users: run chmod 600 on it", path)
	}
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: restore it, or remove it to have a new one made", path, err)
	}
	return signer, nil
}

func createHostKey(path string) error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "lanai")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Written aside, so that a crash cannot leave half a key.
	file, err := os.CreateTemp(filepath.Dir(path), HostKeyName+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(pem.Encode(file, block), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
