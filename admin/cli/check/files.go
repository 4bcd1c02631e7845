package check

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"lanai/admin"
	"lanai/admin/server"
	"lanai/conf"
)

// Config reads the configuration as [conf.Load] does, and checks the files that
// it names. It returns nil if the configuration cannot be used.
func (r *Report) Config(path string) *conf.Config {
	config, err := conf.Load(path)
	if faults, ok := errors.AsType[conf.Faults](err); ok {
		for _, fault := range faults {
			r.add(Fault, "config", fault.Error())
		}
		return nil
	}
	if err != nil {
		r.add(Fault, "config", err.Error())
		return nil
	}
	r.add(OK, "config", cmp.Or(config.Path, "there is no "+conf.DefaultPath+", so the defaults apply"))
	for _, warning := range config.Warnings {
		r.add(Warning, "config", warning)
	}
	r.checkWriters(config.Path, config.Admin.AdminKeys, config.Admin.OperatorKeys, config.Admin.ViewerKeys, config.Admin.ClientKeys)
	r.checkStateDir(config.StateDir)
	r.checkKeys(config.Admin)
	r.checkClientHosts(config.Admin)
	return config
}

// checkWriters looks at who can change these files, or swap them for others.
func (r *Report) checkWriters(files ...string) {
	var paths []string
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return file == "" }) {
		file, _ = filepath.Abs(file)
		for _, path := range []string{file, filepath.Dir(file)} {
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil || info.Mode()&(fs.ModeSticky|fs.ModeDevice|fs.ModeNamedPipe) != 0:
		case info.Mode()&0o002 != 0:
			r.add(Fault, "files", "anyone can change "+path+", and so take over the scheduler", "chmod go-w "+quote(path))
		case info.Mode()&0o020 != 0:
			r.add(Warning, "files", "the group of "+path+" can change it, and so take over the scheduler", "chmod g-w "+quote(path))
		}
	}
}

func (r *Report) checkStateDir(dir string) {
	info, err := os.Stat(dir)
	var system unix.Statfs_t
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.add(OK, "state", dir+" will be made at the first start")
	case err != nil:
		r.add(Warning, "state", fmt.Sprintf("%v; run this as the user that lanai runs as", err))
	case !info.IsDir():
		r.add(Fault, "state", dir+" is not a folder; remove it, or change state_dir")
	case info.Mode()&0o002 != 0:
		r.add(Fault, "state", "anyone can replace the database and the SSH host key in "+dir, "chmod 700 "+quote(dir))
	case unix.Statfs(dir, &system) == nil && system.Type == unix.NFS_SUPER_MAGIC:
		r.add(Fault, "state", dir+" is on NFS, where the database is not safe; set state_dir to a folder on a local disk")
	case unix.Access(dir, unix.W_OK) != nil:
		r.add(Warning, "state", "this user cannot write to "+dir+"; run this as the user that lanai runs as")
	case info.Mode()&0o077 != 0:
		r.add(Warning, "state", dir+" is open to other users", "chmod 700 "+quote(dir))
	default:
		r.add(OK, "state", dir)
	}
	hostKey := filepath.Join(dir, "ssh_host_ed25519_key")
	if info, err := os.Stat(hostKey); err == nil && info.Mode()&0o077 != 0 {
		r.add(Fault, "state", "the SSH host key is open to other users, so lanai will refuse it", "chmod 600 "+quote(hostKey))
	}
}

func (r *Report) checkKeys(a conf.Admin) {
	if a.Listen == "" {
		return
	}
	usable, faults := server.CheckKeys(admin.Access{AdminKeys: a.AdminKeys, OperatorKeys: a.OperatorKeys, ViewerKeys: a.ViewerKeys})
	for _, fault := range faults {
		r.add(Warning, "keys", fault.Error())
	}
	if usable > 0 {
		r.add(OK, "keys", fmt.Sprintf("keys that can log in over SSH: %d", usable))
	} else if len(faults) == 0 {
		r.add(OK, "keys", "nobody can log in over SSH until a public key is in "+a.AdminKeys)
	}
}
