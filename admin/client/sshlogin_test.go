package client

import (
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
)

func TestEveryFormOfAHangUpCountsAsDropped(t *testing.T) {
	for cause, want := range map[error]bool{
		io.EOF: true, syscall.ECONNRESET: true, syscall.EPIPE: true, net.ErrClosed: true,
		syscall.ECONNREFUSED: false, os.ErrDeadlineExceeded: false, errKeysRefused: false,
	} {
		if got := wasDropped(fmt.Errorf("handshake: %w", &net.OpError{Op: "read", Err: cause})); got != want {
			t.Errorf("%v: %t", cause, got)
		}
	}
}
