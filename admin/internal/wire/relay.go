package wire

// RelayChannel is the kind of SSH channel in which a client host's relay passes on
// one connection to its socket. The channel carries that connection's frames, and
// is opened with a [RelayedUser].
const RelayChannel = "relay@lanai"

// RelayedUser is who the client host's kernel says is calling.
type RelayedUser struct {
	UID   uint32
	Login string // empty if the host's directory has no name for the uid
}
