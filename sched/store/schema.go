package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"lanai/sched"
)

// applicationID marks the file as lanai's: "LNAI".
const applicationID = 0x4c4e4149

// migrations[i] takes the schema from version i to i+1. Add to the list; never edit it.
var migrations = []string{`
CREATE TABLE progress (only INTEGER PRIMARY KEY CHECK (only = 1), body TEXT NOT NULL);
CREATE TABLE reservations (name TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE controls (job TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE promises (only INTEGER PRIMARY KEY CHECK (only = 1), body TEXT NOT NULL);

CREATE TABLE runs (job TEXT PRIMARY KEY, ended INTEGER, body TEXT NOT NULL);
CREATE INDEX runs_by_end ON runs (ended);

CREATE TABLE owners (id INTEGER PRIMARY KEY, body TEXT NOT NULL UNIQUE);
CREATE TABLE usage (
	span INTEGER, start INTEGER, owner INTEGER,
	cost REAL, core_seconds REAL, gpu_seconds REAL,
	jobs REAL, waited REAL, ran REAL, expansion REAL,
	job_core_seconds REAL, job_gpu_seconds REAL, asked_core_seconds REAL, asked_gpu_seconds REAL,
	PRIMARY KEY (span, start, owner)
) WITHOUT ROWID;
CREATE TABLE imported (
	start INTEGER, credential TEXT, until INTEGER NOT NULL, usage TEXT NOT NULL,
	PRIMARY KEY (start, credential)
) WITHOUT ROWID;

CREATE TABLE idle_gpus (
	start INTEGER, job TEXT, user TEXT NOT NULL, idle REAL NOT NULL, held REAL NOT NULL,
	PRIMARY KEY (start, job)
) WITHOUT ROWID;

CREATE TABLE audit (
	id INTEGER PRIMARY KEY, time INTEGER NOT NULL,
	actor TEXT NOT NULL, action TEXT NOT NULL, target TEXT NOT NULL, detail TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (time);
`, `
CREATE TABLE launches (job TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE memos (name TEXT PRIMARY KEY, body TEXT NOT NULL);
`}

// checkedAtStart is the largest database that is read through at each start.
// Damage to a larger one is reported when the damaged page is first used.
const checkedAtStart = 64 << 20

// verify returns the schema's version if this lanai can use the database.
func verify(db *sql.DB) (version int, err error) {
	var id, tables, size int64
	err = db.QueryRow(`SELECT application_id, user_version, page_count * page_size, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version, pragma_page_count, pragma_page_size`).Scan(&id, &version, &size, &tables)
	switch {
	case err != nil:
		return 0, err
	case id != applicationID && tables > 0, version < 0:
		return 0, errors.New("this is not a lanai database")
	case version > len(migrations):
		return 0, fmt.Errorf("%w (schema %d; this one knows %d); run that version, or restore a backup from before the upgrade",
			ErrNewer, version, len(migrations))
	case size <= checkedAtStart:
		return version, checkPages(db)
	}
	return version, nil
}

func checkPages(db *sql.DB) error {
	var verdict string
	if err := db.QueryRow("PRAGMA quick_check(1)").Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return fmt.Errorf("%w: %q", ErrDamaged, verdict)
	}
	return nil
}

// migrate applies all that is missing, or nothing.
func migrate(db *sql.DB, version int) error {
	if version == len(migrations) {
		return nil
	}
	return transact(context.Background(), db, func(tx *sql.Tx) error {
		for _, step := range migrations[version:] {
			if _, err := tx.Exec(step); err != nil {
				return err
			}
		}
		if version == 1 {
			if err := dropFutureUsage(tx, sched.Time(time.Now().Unix())); err != nil {
				return err
			}
		}
		_, err := tx.Exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(migrations)))
		return err
	})
}
