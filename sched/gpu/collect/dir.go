package collect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// defaultDir returns the user's cache folder. Root's is in /run, where no one else can
// write, and which a reboot empties.
func defaultDir() string {
	if uid := os.Geteuid(); uid != 0 {
		return filepath.Join(os.TempDir(), fmt.Sprintf("lanai-gpu-%d", uid))
	}
	return "/run/lanai-gpu"
}

// makePrivateDir refuses a folder in which another user could forge a report,
// hold the lock, or plant a link for root to write through.
func makePrivateDir(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("making the cache folder: %w", err)
	}
	info, err := os.Lstat(filepath.Clean(dir))
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("cache folder %s is a link or a file: name a real folder", dir)
	case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return fmt.Errorf("cache folder %s belongs to another user: name one of your own", dir)
	case info.Mode().Perm()&0o022 != 0:
		return fmt.Errorf("cache folder %s can be written by other users: name a private one", dir)
	}
	return nil
}
