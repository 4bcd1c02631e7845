package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"lanai/admin/server"
)

const clientKeysHeader = "# Hosts whose logins may call lanai as ordinary users, one a line. See \"lanai admit --help\".\n"

var clientName = regexp.MustCompile(`^[[:alnum:]][[:alnum:]._-]*$`)

// A Client is an admitted host, or all the hosts that boot one image.
type Client struct {
	Name, Fingerprint string
	Options           []string // as in authorized_keys, such as from="10.1.0.0/16"
}

func clientOn(line []byte) (c Client, ok bool) {
	key, name, options, _, err := ssh.ParseAuthorizedKey(line)
	if err != nil {
		return c, false
	}
	return Client{name, ssh.FingerprintSHA256(key), options}, true
}

// ClientKeys is the path of the file on the head that lists the admitted hosts.
type ClientKeys string

func (file ClientKeys) lines() ([][]byte, error) {
	text, err := os.ReadFile(string(file))
	if errors.Is(err, fs.ErrNotExist) {
		text, err = []byte(clientKeysHeader), nil
	}
	if !bytes.HasSuffix(text, []byte("\n")) && len(text) > 0 {
		text = append(text, '\n')
	}
	return slices.Collect(bytes.Lines(text)), err
}

// List returns the admitted hosts.
func (file ClientKeys) List() (clients []Client, err error) {
	lines, err := file.lines()
	for _, line := range lines {
		if c, ok := clientOn(line); ok {
			clients = append(clients, c)
		}
	}
	return clients, err
}

// Admit lists a host's key, in place of any line that has that key already. If from
// is not empty, the key works only from those addresses.
func (file ClientKeys) Admit(name, key, from string) (Client, error) {
	if !clientName.MatchString(name) {
		return Client{}, fmt.Errorf("%q is not a name: use letters, digits, dots, dashes and underscores", name)
	}
	public, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(key))
	if err != nil || len(options)+len(rest) > 0 {
		return Client{}, errors.New(`that is not a public key: copy the whole line that "lanai init --client" printed`)
	}
	line := fmt.Appendf(nil, "%s %s\n", bytes.TrimSpace(ssh.MarshalAuthorizedKey(public)), name)
	if from != "" {
		line = fmt.Appendf(nil, "from=%q %s", from, line)
	}
	if err := server.CheckKeyLine(string(line)); err != nil {
		return Client{}, err
	}
	admitted, _ := clientOn(line)
	return admitted, file.change(func(lines [][]byte) ([][]byte, error) {
		var kept [][]byte
		for _, old := range lines {
			switch c, _ := clientOn(old); {
			case c.Fingerprint == admitted.Fingerprint:
			case c.Name == name:
				return nil, fmt.Errorf("%s is admitted with another key. Choose another name, or first run: lanai admit --revoke %s", name, name)
			default:
				kept = append(kept, old)
			}
		}
		return append(kept, line), nil
	})
}

// Revoke takes out the key that has this name or fingerprint, on every line that has it.
func (file ClientKeys) Revoke(name string) error {
	return file.change(func(lines [][]byte) ([][]byte, error) {
		revoked := map[string]bool{}
		for _, line := range lines {
			if c, ok := clientOn(line); ok && (c.Name == name || c.Fingerprint == name) {
				revoked[c.Fingerprint] = true
			}
		}
		if len(revoked) == 0 {
			return nil, fmt.Errorf("no host is admitted as %q; \"lanai admit\" lists those that are", name)
		}
		return slices.DeleteFunc(lines, func(line []byte) bool {
			c, _ := clientOn(line)
			return revoked[c.Fingerprint]
		}), nil
	})
}

// change replaces the file whole, since the scheduler may read it at any moment.
// The lock keeps two changes from losing one, when many hosts are admitted at once.
func (file ClientKeys) change(edit func(lines [][]byte) ([][]byte, error)) error {
	path := string(file)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := makeDirs(filepath.Dir(path)); err != nil {
		return err
	}
	// The lock is a file that only its maker can open, so that no user can hold it.
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	lines, err := file.lines()
	if err != nil {
		return err
	}
	if lines, err = edit(lines); err != nil {
		return err
	}
	return writeWhole(path, bytes.Join(lines, nil), 0o644, os.Rename)
}

func (c Client) String() string {
	return strings.TrimSpace(c.Name + " " + c.Fingerprint + " " + strings.Join(c.Options, ","))
}
