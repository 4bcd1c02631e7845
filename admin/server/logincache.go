package server

import (
	"log/slog"
	"sync"
	"time"
)

const (
	loginLifetime = time.Minute
	// loginGrace is how long a name is kept after the directory first says that there
	// is no such uid. A directory that is down says that too.
	loginGrace = 4 * time.Hour
)

// loginCache maps uids to names, and remembers them for a while.
type loginCache struct {
	log    *slog.Logger
	lookup func(uid uint32) (string, error)

	mu    sync.Mutex
	known map[uint32]*login
}

// login has its own lock, so a slow directory delays only the user it is asked about.
type login struct {
	mu      sync.Mutex
	name    string
	expires time.Time
	denied  time.Time // since when the directory has had no name for the uid; zero while it has one
}

// name is "" for a uid that has none. While the directory fails, the last answer stands.
func (l *loginCache) name(uid uint32) string {
	if uid == 0 {
		return "root" // who must get in even when LDAP hangs
	}
	l.mu.Lock()
	entry := l.known[uid]
	if entry == nil {
		entry = &login{}
		l.known[uid] = entry
	}
	l.mu.Unlock()

	entry.mu.Lock()
	defer entry.mu.Unlock()
	if time.Now().After(entry.expires) {
		if name, err := l.lookup(uid); err == nil {
			entry.learn(name)
		} else {
			l.log.Warn("cannot look up a uid with getent", "uid", uid, "error", err.Error())
		}
		entry.expires = time.Now().Add(loginLifetime)
	}
	return entry.name
}

// learn takes the directory's answer, which is "" if it has no name for the uid.
func (e *login) learn(name string) {
	switch {
	case name != "":
		e.name, e.denied = name, time.Time{}
	case e.denied.IsZero():
		e.denied = time.Now()
	case time.Since(e.denied) > loginGrace:
		e.name = ""
	}
}
