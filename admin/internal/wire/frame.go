package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"lanai/admin"
)

// FrameKind is the first byte of a frame on the local socket. A 32-bit
// big-endian length and that many bytes follow.
type FrameKind byte

// The kinds of frame.
const (
	// From the client.
	FrameRequest FrameKind = 'Q' // a SocketRequest, first and only once
	FrameInput   FrameKind = 'I' // answers one FrameWantInput; empty at the end of input
	FrameResize  FrameKind = 'S' // a Size

	// From the server.
	FrameStdout    FrameKind = '1'
	FrameStderr    FrameKind = '2'
	FrameWantInput FrameKind = 'W'
	FrameExit      FrameKind = 'X' // one byte, and the last frame
)

// ProtocolVersion matters because a new binary is installed while the old one still serves.
const ProtocolVersion = 1

var errFrameTooLarge = errors.New("message too large")

// SocketRequest is the first thing that a client sends.
type SocketRequest struct {
	Version  int
	Command  []byte // as JoinWords gives it; bytes, since arguments need not be UTF-8
	Terminal *Terminal
}

// Terminal is what a client says of its terminal.
type Terminal struct {
	Term    string
	NoColor bool
	Size    admin.Size
}

// FrameConn may be written by several goroutines, and read by one.
type FrameConn struct {
	Conn         net.Conn
	WriteTimeout time.Duration // zero for none
	writing      sync.Mutex
}

// Send writes one frame.
func (c *FrameConn) Send(kind FrameKind, payload []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.WriteTimeout > 0 {
		if err := c.Conn.SetWriteDeadline(time.Now().Add(c.WriteTimeout)); err != nil {
			return err
		}
	}
	return WriteFrame(c.Conn, kind, payload)
}

// WriteFrame writes one frame to a stream that has no other writer.
func WriteFrame(w io.Writer, kind FrameKind, payload []byte) error {
	frame := net.Buffers{binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(payload))), payload}
	_, err := frame.WriteTo(w)
	return err
}

// SendJSON writes one frame that holds message as JSON.
func SendJSON[T SocketRequest | admin.Size](c *FrameConn, kind FrameKind, message T) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return c.Send(kind, payload)
}

// ReadFrame reads one frame. It allocates only as the bytes arrive, whatever length
// the header gives.
func ReadFrame(r io.Reader, limit uint32) (FrameKind, []byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	length := binary.BigEndian.Uint32(header[1:])
	if length > limit {
		return 0, nil, fmt.Errorf("%w: %d bytes, and the limit is %d", errFrameTooLarge, length, limit)
	}
	payload := bytes.NewBuffer(make([]byte, 0, min(length, ChunkSize)+bytes.MinRead))
	if _, err := io.CopyN(payload, r, int64(length)); err != nil {
		return 0, nil, err
	}
	return FrameKind(header[0]), payload.Bytes(), nil
}

// Writer returns a writer that sends each write as one frame.
func (c *FrameConn) Writer(kind FrameKind) io.Writer { return frameWriter{c, kind} }

type frameWriter struct {
	conn *FrameConn
	kind FrameKind
}

func (w frameWriter) Write(p []byte) (int, error) {
	if err := w.conn.Send(w.kind, p); err != nil {
		return 0, err
	}
	return len(p), nil
}
