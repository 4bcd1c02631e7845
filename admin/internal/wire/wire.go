// Package wire is what admin/client and admin/server must agree on: how a
// command is written as one line, the frames on the local socket, and the
// requests on an SSH channel.
//
// The socket has frames of its own, and does not carry SSH, for two reasons.
// SSH's key exchange makes a short command take 1.6 ms in place of 0.08 ms (see
// BenchmarkCommand in admin/server), and portals run such commands all day. It
// would also add nothing, since the kernel already says who is calling.
package wire

import "time"

// Sizes, in bytes.
const (
	MaxCommand    = 4 << 20   // on the socket or standard input: twice Linux's usual ARG_MAX
	MaxSSHCommand = 200 << 10 // as SSH arguments, which must fit one 256 KiB packet
	ChunkSize     = 32 << 10  // of input or output sent at once
)

// How long each side waits for the other before a command has begun.
const (
	LoginTimeout   = time.Minute      // to log in over SSH
	RequestTimeout = 30 * time.Second // to be served on the socket and send a request
)
