package torque

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lanai/pbsproto"
)

// ErrNotManager means that the server does not count the client among its managers.
// It would then hide, without a word, which nodes each queue may use.
var ErrNotManager = errors.New("lanai needs a manager's rights in Torque")

func notManager(info pbsproto.Info) error {
	return fmt.Errorf("%w: run it as root on the server's host, or run: qmgr -c 'set server managers += %s@HOST', with this host's name",
		ErrNotManager, info.User)
}

// trusted reports whether the way of connecting is itself a manager's.
func trusted(info pbsproto.Info) bool {
	return info.Auth == pbsproto.AuthPrivilegedPort || info.Auth == pbsproto.AuthNone
}

// mayBeManager reports whether the client's user is among the server's managers. Only the
// server can say whether the host matches too; lacksManagerAttributes finds that out once
// there is a job to look at.
func mayBeManager(info pbsproto.Info, server pbsproto.Object) bool {
	return trusted(info) || info.User == "root" || slices.ContainsFunc(splitList(server.Get("managers")), func(entry string) bool {
		user, _, _ := strings.Cut(strings.TrimPrefix(entry, "+"), "@")
		return user == info.User
	})
}
