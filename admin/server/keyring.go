package server

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"lanai/admin"
	"lanai/sched/units"
)

var errKeyNotListed = errors.New("the key is not listed")

// CheckKeys reads the authorized_keys files as the server would. It counts the
// keys that can log in, and gives the file, line and reason of each that cannot.
func CheckKeys(access admin.Access) (usable int, faults []error) {
	now := time.Now()
	for _, source := range keySources(access) {
		file := keysFile{keySource: source}
		file.refresh(now)
		usable += file.usable(now)
		faults = append(faults, file.faults...)
	}
	return usable, faults
}

type keySource struct {
	path string
	role admin.Role
}

// keySources lists the files in the order in which they win for a key listed twice.
// The highest role does, except that a client host's key never has more than its own.
func keySources(a admin.Access) []keySource {
	return []keySource{{a.ClientKeys, admin.User}, {a.AdminKeys, admin.Admin}, {a.OperatorKeys, admin.Operator}, {a.ViewerKeys, admin.Viewer}}
}

// keysFile is an authorized_keys file as last read.
type keysFile struct {
	keySource
	text    string
	readErr string
	keys    []listedKey
	faults  []error
}

// refresh compares contents, since two edits can share a size and a timestamp.
func (f *keysFile) refresh(now time.Time) (changed bool) {
	text, err := readKeysFile(f.path)
	next := keysFile{keySource: f.keySource, text: text}
	if err != nil {
		next.readErr, next.faults = err.Error(), []error{err}
	}
	if next.text == f.text && next.readErr == f.readErr {
		return false
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, err := parseKeyLine(line, f.role)
		if err == nil {
			next.keys = append(next.keys, key)
			if key.expired(now) {
				err = key.permits(netip.Addr{}, now)
			}
		}
		if err != nil {
			next.faults = append(next.faults, fmt.Errorf("%s:%d: %w", f.path, i+1, err))
		}
	}
	*f = next
	return true
}

func (f *keysFile) usable(now time.Time) (count int) {
	for _, key := range f.keys {
		if !key.expired(now) {
			count++
		}
	}
	return count
}

func readKeysFile(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a plain file", path)
	case info.Mode()&0o002 != 0:
		return "", fmt.Errorf("%s can be written by anyone, so its keys are refused: run chmod o-w on it", path)
	case info.Size() > maxKeysFile:
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxKeysFile>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(units.WithoutBOM(file))
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", path, err)
	}
	return string(text), nil
}

// keyring answers from the keys files as they are at that moment.
type keyring struct {
	log    *slog.Logger
	access func() *admin.Access

	mu    sync.Mutex
	files []keysFile
}

// current logs a file's faults once for each change to it.
func (r *keyring) current(now time.Time) []keysFile {
	r.mu.Lock()
	defer r.mu.Unlock()
	var files []keysFile
	for i, source := range keySources(*r.access()) {
		file := keysFile{keySource: source}
		if r.files != nil && r.files[i].keySource == source {
			file = r.files[i]
		}
		if file.refresh(now) {
			r.log.Info("read SSH keys", "file", file.path, "role", file.role.String(), "keys", file.usable(now))
			for _, fault := range file.faults {
				r.log.Warn("SSH key refused", "reason", fault.Error())
			}
		}
		files = append(files, file)
	}
	r.files = files
	return files
}

func (r *keyring) anyUsable() bool {
	now := time.Now()
	return slices.ContainsFunc(r.current(now), func(f keysFile) bool { return f.usable(now) > 0 })
}

// lookup finds the line that lets this key in from this address.
func (r *keyring) lookup(fingerprint string, from netip.Addr) (listedKey, error) {
	now := time.Now()
	err := errKeyNotListed
	for _, file := range r.current(now) {
		for _, key := range file.keys {
			if key.fingerprint != fingerprint {
				continue
			}
			if err = key.permits(from, now); err == nil {
				return key, nil
			}
		}
	}
	return listedKey{}, err
}
