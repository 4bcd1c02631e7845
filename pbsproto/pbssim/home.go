package pbssim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
)

// The lock file holds a new process id after each start, which is how a restart
// can be seen. These ids lie above every real one, so that a client that signals
// the server reaches no other process.
const noProcess = 1 << 22

var starts atomic.Int64

// writeHome writes the files that the real server writes on starting.
func (s *Server) writeHome() error {
	home := s.options.Home
	if home == "" {
		return nil
	}
	s.log.dir = filepath.Join(home, "server_priv", "accounting")
	if err := os.MkdirAll(s.log.dir, 0o755); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(home, "server_name"), []byte(s.Addr()+"\n"), 0o644),
		os.WriteFile(filepath.Join(home, "server_priv", "server.lock"), fmt.Appendln(nil, noProcess+starts.Add(1)), 0o600))
}
