package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// setAside is the suffix given to a command of Maui's when a link replaces it.
const setAside = ".maui"

// folders lists the folders that may hold commands. One that is reached by several
// paths is listed once.
func (in *Installer) folders() (dirs []string) {
	var seen []os.FileInfo
	for _, dir := range append([]string{in.BinDir}, in.Search...) {
		info, err := os.Stat(in.real(dir))
		if err == nil && filepath.IsAbs(dir) && !slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			dirs, seen = append(dirs, dir), append(seen, info)
		}
	}
	return dirs
}

func (in *Installer) isOurs(path string) bool {
	target, err := os.Readlink(in.real(path))
	return err == nil && filepath.Base(target) == "lanai"
}

func (in *Installer) isForeign(path string) bool { return exists(in.real(path)) && !in.isOurs(path) }

// mauiFolders finds Maui by two of its commands together, since another program may have one of its names.
func (in *Installer) mauiFolders() []string {
	return slices.DeleteFunc(in.folders(), func(dir string) bool {
		return slices.ContainsFunc([]string{"showq", "checkjob"}, func(name string) bool {
			path := filepath.Join(dir, name)
			return !in.isForeign(path) && !exists(in.real(path+setAside))
		})
	})
}

// Links gives each command its name in BinDir. While Maui's commands are in place it
// makes none and returns false, because a link that comes first in the PATH would replace one.
func (in *Installer) Links() (made bool, err error) {
	for _, dir := range in.mauiFolders() {
		if in.isForeign(filepath.Join(dir, "showq")) {
			in.say("kept", "Maui's commands in %s, so no links were made", dir)
			return false, nil
		}
	}
	dirs := in.folders()
	var created []string
	for _, name := range in.Commands {
		link := filepath.Join(in.BinDir, name)
		if i := slices.IndexFunc(dirs, func(dir string) bool { return in.isForeign(filepath.Join(dir, name)) }); i >= 0 {
			in.say("kept", "%s, which is another program; type \"lanai %s\"", filepath.Join(dirs[i], name), name)
		} else if !in.isOurs(link) {
			if err := os.Symlink("lanai", in.real(link)); err != nil {
				return false, err
			}
			created = append(created, name)
		}
	}
	in.sayNames("linked", in.BinDir, created)
	return true, nil
}

// ReplaceMaui puts a link in the place of each of Maui's commands, so that scripts
// that give a full path work too. Maui's own stay beside them, under another name.
func (in *Installer) ReplaceMaui() error {
	dirs := in.mauiFolders()
	if len(dirs) == 0 {
		return errors.New("found none of Maui's commands; name their folder with --maui-bin")
	}
	for _, dir := range dirs {
		var replaced []string
		for _, name := range in.Commands {
			path := filepath.Join(dir, name)
			if !in.isForeign(path) {
				continue
			}
			if exists(in.real(path + setAside)) {
				return fmt.Errorf("both %s and %s%s exist; remove the older", path, path, setAside)
			}
			if err := os.Rename(in.real(path), in.real(path+setAside)); err != nil {
				return err
			}
			if err := os.Symlink(in.program(), in.real(path)); err != nil {
				return errors.Join(err, os.Rename(in.real(path+setAside), in.real(path)))
			}
			replaced = append(replaced, name)
		}
		in.sayNames("replaced", dir+", keeping Maui's as NAME"+setAside, replaced)
	}
	return nil
}

// RestoreMaui undoes ReplaceMaui and Links.
func (in *Installer) RestoreMaui() error {
	dirs := in.mauiFolders()
	if len(dirs) == 0 {
		return errors.New("found none of Maui's commands; name their folder with --maui-bin")
	}
	for _, dir := range in.folders() {
		var restored, removed []string
		for _, name := range in.Commands {
			path := filepath.Join(dir, name)
			var err error
			switch {
			case in.isForeign(path):
			case exists(in.real(path + setAside)):
				err, restored = os.Rename(in.real(path+setAside), in.real(path)), append(restored, name)
			case in.isOurs(path):
				err, removed = os.Remove(in.real(path)), append(removed, name)
			}
			if err != nil {
				return err
			}
		}
		in.sayNames("restored", dir, restored)
		in.sayNames("unlinked", dir, removed)
	}
	return nil
}

func (in *Installer) sayNames(verb, where string, names []string) {
	if len(names) > 0 {
		in.say(verb, "in %s: %s", where, strings.Join(names, " "))
	}
}
