package admin

import "slices"

// Access says who has which role.
type Access struct {
	// Paths of authorized_keys files. A file that does not exist lists nobody.
	AdminKeys, OperatorKeys, ViewerKeys string
	// ClientKeys is another such file. Its keys are those of the client hosts,
	// each of which vouches for its logins as ordinary users.
	ClientKeys string

	// Unix logins, for the socket. Root and the server's own uid are always admin.
	// In Viewers, "*" stands for everyone.
	Admins, Operators, Viewers []string
}

// RoleOf returns the role of a Unix login on the socket.
func (a Access) RoleOf(login string) Role {
	if slices.Contains(a.Viewers, "*") {
		return max(a.RoleByName(login), Viewer)
	}
	return a.RoleByName(login)
}

// RoleByName is RoleOf without what "*" grants to everyone.
func (a Access) RoleByName(login string) Role {
	switch {
	case login == "":
		return User
	case slices.Contains(a.Admins, login):
		return Admin
	case slices.Contains(a.Operators, login):
		return Operator
	case slices.Contains(a.Viewers, login):
		return Viewer
	}
	return User
}
