// Package store keeps the scheduler's state in SQLite: usage, runs,
// reservations, promises, holds and the audit log.
//
// One process owns a state folder at a time. Within it, one goroutine writes,
// and any number may query without waiting for the writer. The package touches
// only that folder and the backups that it is given.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// FileName is the database's name within the state folder.
const FileName = "lanai.db"

// Faults of a database that lanai will not use.
var (
	ErrDamaged = errors.New("the database is damaged")
	ErrNewer   = errors.New("the database was written by a newer lanai")
	ErrFull    = errors.New("the disk is full")
)

// Store is an open state folder.
type Store struct {
	path   string
	lock   *os.File
	writer *sql.DB
	reader *sql.DB
}

// Open takes the state folder for this process, creating it if need be. If
// another process has it, the error is a *LockedError.
func Open(dir string) (*Store, error) {
	lock, err := takeLock(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{path: filepath.Join(dir, FileName), lock: lock}
	if err := s.open(); err != nil {
		s.Close()
		return nil, annotate(s.path, err)
	}
	return s, nil
}

func (s *Store) open() error {
	// SQLite gives its journal files the mode of the database.
	file, err := os.OpenFile(s.path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	if s.writer, err = connect(s.path, "_txlock=immediate&_pragma=synchronous(FULL)&_pragma=journal_size_limit(16777216)"); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	version, err := verify(s.writer)
	if err != nil {
		return err
	}
	if _, err := s.writer.Exec("PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	if err := migrate(s.writer, version); err != nil {
		return err
	}
	if s.reader, err = connect(s.path, readOnly); err != nil {
		return err
	}
	s.reader.SetMaxOpenConns(4)
	return nil
}

const readOnly = "mode=ro"

func connect(path, options string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	name := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(5000)&" + options}
	return sql.Open("sqlite", name.String())
}

// Close closes the database and gives up the folder.
func (s *Store) Close() error {
	var faults []error
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			faults = append(faults, db.Close())
		}
	}
	return errors.Join(append(faults, releaseLock(s.lock))...)
}

// annotate names the file, and says what to do about the faults that have a remedy.
func annotate(path string, err error) error {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*sqlite.Error](err); ok {
		switch kind := fault.Code() & 0xff; {
		case kind == codes.SQLITE_CORRUPT, kind == codes.SQLITE_NOTADB:
			err = fmt.Errorf("%w: %w", ErrDamaged, err)
		case kind == codes.SQLITE_FULL, fault.Code() == codes.SQLITE_IOERR_SHMSIZE: // the journal's index cannot grow
			return fmt.Errorf("%s: %w", path, ErrFull)
		}
	}
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%s: %w; restore a backup, or move the file aside to start without history", path, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// collect runs a query and gathers its rows. fields lists where a row's columns go.
func collect[T any](ctx context.Context, q querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var list []T
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		list = append(list, row)
	}
	return list, rows.Err()
}

// transact runs do in one transaction, and commits it unless do fails.
func transact(ctx context.Context, db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // SQLite has often rolled back already, and err says why
		return err
	}
	return tx.Commit()
}
