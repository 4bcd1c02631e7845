package pbsproto

import (
	"os"
	"path/filepath"
	"time"
)

// Torque's server home is in one of two places, unless its builder chose another.
const (
	DefaultHome  = "/var/spool/torque"
	PackagedHome = "/var/lib/torque" // in the packages of Fedora, EPEL and AlmaLinux
)

// FindHome returns the server home that this host uses, or DefaultHome if it has none.
func FindHome() string { return homeInUse(DefaultHome, PackagedHome) }

// homeInUse prefers the home in which a server last started, since an earlier
// installation may have left another behind. A host that runs no server, or a
// user who may not look into server_priv, sees only server_name.
func homeInUse(homes ...string) string {
	for _, sign := range []string{"server_priv/server.lock", "server_name"} {
		var found string
		var newest time.Time
		for _, home := range homes {
			if info, err := os.Lstat(filepath.Join(home, sign)); err == nil && info.ModTime().After(newest) {
				found, newest = home, info.ModTime()
			}
		}
		if found != "" {
			return found
		}
	}
	return homes[0]
}
