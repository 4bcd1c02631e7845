package maui

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"lanai/sched"
	"lanai/sched/store"
	"lanai/sched/units"
)

// maxStateSize is the size of the largest of Maui's state files that is read.
const maxStateSize = 64 << 20

// State is what is worth keeping from Maui's state files.
type State struct {
	Nodes        []string // as the checkpoint lists them
	Windows      int      // of fairshare
	Figures      []store.Figure
	Reservations []*sched.Reservation
	Warnings     []string // what was left out or changed

	listed map[string]bool // the names of the checkpoint's reservations; nil if there is no checkpoint
}

// Released names the reservations among held that an earlier import made, and that Maui no longer has.
func (s *State) Released(held []*sched.Reservation) (names []string) {
	for _, r := range held {
		if s.listed != nil && r.Creator == creator && !s.listed[r.Name] {
			names = append(names, r.Name)
		}
	}
	return names
}

func (s *State) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, units.Printable(fmt.Sprintf(format, args...)))
}

// ReadState reads the checkpoint and the fairshare windows in Maui's home
// folder. The nodes may be nil, for those that the checkpoint lists.
func (r *Result) ReadState(home string, nodes []string, now sched.Time) (*State, error) {
	if _, err := os.ReadDir(home); err != nil {
		return nil, fmt.Errorf("read Maui's state: %w", err)
	}
	within := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(home, path)
	}
	s := &State{Nodes: nodes}
	stats := within(cmp.Or(r.statDir, "stats"))
	for _, dir := range []string{stats, home} {
		if s.Windows > 0 {
			break
		}
		if err := s.readWindows(dir, r.Config.Policy.Fairshare.Window, now); err != nil {
			return nil, err
		}
	}
	if s.Windows == 0 {
		s.warn("%s has no FS.* file, so there is no fairshare history", stats)
	}
	checkpoint := within(cmp.Or(r.checkpointFile, "maui.ck"))
	switch text, err := readFile(checkpoint, maxStateSize); {
	case errors.Is(err, fs.ErrNotExist) && s.Windows == 0:
		return nil, fmt.Errorf("%s holds neither maui.ck nor stats/FS.*; name Maui's home folder, such as /usr/local/maui", home)
	case errors.Is(err, fs.ErrNotExist):
		s.warn("%s is missing, so there are no reservations", checkpoint)
	case err != nil:
		return nil, err
	default:
		s.readCheckpoint(text, now)
	}
	return s, nil
}

func (s *State) readWindows(dir string, length sched.Duration, now sched.Time) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		epoch, isWindow := strings.CutPrefix(entry.Name(), "FS.")
		start, err := strconv.ParseUint(epoch, 10, 40)
		if !isWindow || err != nil {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		text, err := readFile(path, maxStateSize)
		info, statErr := os.Stat(path)
		if err := cmp.Or(err, statErr); err != nil {
			return err
		}
		// The window in progress covers only the time up to its last write.
		window := sched.Window{Start: sched.Time(start), End: min(length.After(sched.Time(start)), now)}
		if written := sched.Time(info.ModTime().Unix()); window.Contains(written) {
			window.End = written
		}
		if window.Start > now {
			s.warn("%s begins in the future, and is left out", path)
			continue
		}
		s.readWindow(path, text, window)
	}
	return nil
}

var usageKinds = map[string]sched.Kind{
	"user": sched.User, "group": sched.Group, "acct": sched.Account, "account": sched.Account,
	"class": sched.QueueKind, "qos": sched.QOS, "sched": "", "total": "",
}

func (s *State) readWindow(path, text string, window sched.Window) {
	add := func(c sched.Credential, seconds float64) {
		s.Figures = append(s.Figures, store.Figure{Credential: c, Window: window, Usage: sched.Usage{Cost: seconds, CoreSeconds: seconds}})
	}
	var total, ofUsers float64
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		kind, known := usageKinds[strings.ToLower(words[0])]
		seconds, err := strconv.ParseFloat(words[len(words)-1], 64)
		switch sane := seconds >= 0 && seconds < 1e18; {
		case !known || err != nil || !sane || kind != "" && len(words) != 3:
			s.warn("%s:%d is not \"kind name usage\", and is left out", path, i+1)
		case kind == "":
			total = seconds
		default:
			if add(sched.Credential{Kind: kind, Name: words[1]}, seconds); kind == sched.User {
				ofUsers += seconds
			}
		}
	}
	add(sched.Credential{}, cmp.Or(total, ofUsers))
	s.Windows++
}
