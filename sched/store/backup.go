package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Backup writes a consistent copy of the database in dir to a new file. A
// scheduler may be running there.
func Backup(ctx context.Context, dir, to string) error {
	return copyDatabase(ctx, filepath.Join(dir, FileName), to)
}

// Restore makes a backup the database of dir, where no scheduler may be
// running. The database that it replaces is kept, under the name returned.
func Restore(ctx context.Context, dir, from string) (replaced string, err error) {
	lock, err := takeLock(dir)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, releaseLock(lock)) }()

	path := filepath.Join(dir, FileName)
	stamp := time.Now().Format("20060102T150405.000")
	fresh := path + ".restoring-" + stamp
	if err := copyDatabase(ctx, from, fresh); err != nil {
		return "", err
	}
	defer os.Remove(fresh)
	// The old journal must go too, or SQLite would replay it into the new file.
	aside := path + ".replaced-" + stamp
	for _, suffix := range []string{"-shm", "-wal", ""} {
		err := os.Rename(path+suffix, aside+suffix)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if err == nil && suffix == "" {
			replaced = aside
		}
	}
	if err := os.Rename(fresh, path); err != nil {
		return replaced, err
	}
	return replaced, syncToDisk(dir)
}

// copyDatabase checks one database and copies it to a new private file.
func copyDatabase(ctx context.Context, from, to string) (err error) {
	if _, err := os.Stat(from); err != nil {
		return err
	}
	db, err := connect(from, readOnly)
	if err != nil {
		return err
	}
	defer db.Close()
	version, err := verify(db)
	if err != nil {
		return annotate(from, err)
	}
	if version == 0 {
		return fmt.Errorf("%s is empty", from)
	}

	if to, err = filepath.Abs(to); err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	file.Close()
	if _, err := db.ExecContext(ctx, "VACUUM INTO ?", to); err != nil {
		os.Remove(to)
		return fmt.Errorf("copying to %s: %w", to, annotate(from, err))
	}
	return errors.Join(syncToDisk(to), syncToDisk(filepath.Dir(to)))
}

func syncToDisk(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
