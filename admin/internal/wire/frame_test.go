package wire

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte("1\x00\x00\x00\x04textmore"))
	f.Add([]byte("Q\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		kind, payload, err := ReadFrame(bytes.NewReader(sent), ChunkSize)
		if err == nil && !bytes.HasPrefix(sent, append(binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(payload))), payload...)) {
			t.Errorf("read %c %q from %q", kind, payload, sent)
		}
	})
}
