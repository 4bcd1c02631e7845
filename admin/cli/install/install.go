// Package install puts lanai's files on a head node or a client host, and overwrites
// none. It also edits the head's list of client hosts.
package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"lanai/conf"
)

// Installer holds where things go. Its paths are as the installed system sees them.
type Installer struct {
	Root     string   // put before each path, when that system is not this one
	BinDir   string   // for the program and its links
	UnitDir  string   // for the systemd unit
	Commands []string // the names to link
	Search   []string // the folders that may hold Maui's commands
	Out      io.Writer
}

func (in *Installer) real(path string) string { return filepath.Join(in.Root, path) }

func (in *Installer) program() string { return filepath.Join(in.BinDir, "lanai") }

func (in *Installer) say(verb, format string, args ...any) {
	fmt.Fprintf(in.Out, "%-8s %s\n", verb, fmt.Sprintf(format, args...))
}

// Files installs a copy of the program at executable, the configuration, the keys
// files, the state folder and the unit. It returns the configuration in force.
func (in *Installer) Files(executable string) (*conf.Config, error) {
	if err := in.create(conf.DefaultPath, []byte(conf.Starter), 0o644); err != nil {
		return nil, err
	}
	config, err := conf.Load(in.real(conf.DefaultPath))
	if err != nil {
		return nil, err
	}
	for _, keys := range []struct{ role, path string }{
		{"admin", config.Admin.AdminKeys}, {"operator", config.Admin.OperatorKeys}, {"viewer", config.Admin.ViewerKeys},
	} {
		header := "# Public keys that log in to lanai as " + keys.role + ", one a line, as in authorized_keys.\n"
		if err := in.create(keys.path, []byte(header), 0o644); err != nil {
			return nil, err
		}
	}
	if err := in.makeStateDir(config.StateDir); err != nil {
		return nil, err
	}
	if err := in.copyProgram(executable); err != nil {
		return nil, err
	}
	unit, err := unitFor(in.program(), config)
	if err != nil {
		return nil, err
	}
	return config, in.create(filepath.Join(in.UnitDir, "lanai.service"), unit, 0o644)
}

func (in *Installer) copyProgram(executable string) error {
	program, err := os.ReadFile(executable)
	if err != nil {
		return err
	}
	if installed, err := os.ReadFile(in.real(in.program())); err == nil && !bytes.Equal(installed, program) {
		in.say("kept", "%s, which is another build. To replace it: install %s %s", in.program(), executable, in.real(in.program()))
		return nil
	}
	return in.create(in.program(), program, 0o755)
}

func (in *Installer) makeStateDir(dir string) error {
	if exists(in.real(dir)) {
		in.say("kept", "%s", dir)
		return nil
	}
	if err := errors.Join(makeDirs(filepath.Dir(in.real(dir))), os.Mkdir(in.real(dir), 0o700)); err != nil {
		return err
	}
	in.say("created", "%s", dir)
	return nil
}

// create writes a file whole or not at all, unless something is there already.
func (in *Installer) create(path string, content []byte, mode fs.FileMode) error {
	target := in.real(path)
	if exists(target) {
		in.say("kept", "%s", path)
		return nil
	}
	if err := makeDirs(filepath.Dir(target)); err != nil {
		return err
	}
	if err := writeWhole(target, content, mode, os.Link); err != nil {
		return err
	}
	in.say("created", "%s", path)
	return nil
}

// writeWhole writes content beside target, and then has place give it that name.
func writeWhole(target string, content []byte, mode fs.FileMode, place func(written, target string) error) error {
	file, err := os.CreateTemp(filepath.Dir(target), ".lanai-init-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return place(file.Name(), target)
}

// makeDirs makes folders that all can enter, whatever the umask.
func makeDirs(dir string) error {
	if exists(dir) {
		return nil
	}
	if err := makeDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
