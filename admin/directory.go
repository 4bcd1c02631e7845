package admin

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

const (
	getentTimeout  = 5 * time.Second
	getentNotFound = 2 // its exit code
)

// getent returns the fields of one entry in the system's directory, or none if
// it has no such entry. The program reaches LDAP and NIS, which a static binary
// cannot do itself.
func getent(ctx context.Context, database, key string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, getentTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "getent", database, key)
	command.WaitDelay = time.Second
	entry, err := command.Output()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && exit.ExitCode() == getentNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return strings.Split(string(entry), ":"), nil
}

// LoginOf returns the name of a uid, or "" if the directory has none.
func LoginOf(uid uint32) (string, error) {
	fields, err := getent(context.Background(), "passwd", strconv.FormatUint(uint64(uid), 10))
	if len(fields) == 0 {
		return "", err
	}
	return fields[0], nil
}

// PrimaryGroup returns the group that Torque would give a login's jobs, or "" if
// the directory does not say.
func PrimaryGroup(ctx context.Context, login string) string {
	const gidField = 3
	if login == "" || strings.HasPrefix(login, "-") {
		return ""
	}
	// Given digits, getent answers for the uid, which is another login.
	user, _ := getent(ctx, "passwd", login)
	if len(user) <= gidField || user[0] != login {
		return ""
	}
	if group, _ := getent(ctx, "group", user[gidField]); len(group) > 0 {
		return group[0]
	}
	return ""
}
