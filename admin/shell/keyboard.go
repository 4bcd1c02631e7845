package shell

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"
)

const (
	keyCtrlC  = 0x03
	keyEscape = 0x1b

	maxKeyLength = 64
	maxTypeAhead = 64 << 10 // bytes

	// A full-screen command reads ahead while it closes, and would swallow the start
	// of the next command. So it gets nothing for a moment after one of closingKeys.
	closingPause = 250 * time.Millisecond
)

var closingKeys = []string{"q", "Q", "\x1b", "\x04"}

// keyboard is the only reader of a terminal's input. It lends that input to
// the line editor or to a command, one key at a time, so that neither
// reads ahead into what was typed for the other.
type keyboard struct {
	start func() // begins reading; later calls do nothing

	mu      sync.Mutex
	changed sync.Cond
	typed   []byte
	ended   bool
	holder  *keyLoan
}

func newKeyboard(ctx context.Context, input io.Reader) *keyboard {
	k := &keyboard{}
	k.changed.L = &k.mu
	k.start = sync.OnceFunc(func() { go k.read(input) })
	context.AfterFunc(ctx, func() {
		k.update(func() { k.typed, k.ended = nil, true })
	})
	return k
}

func (k *keyboard) update(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
	k.changed.Broadcast()
}

func (k *keyboard) read(input io.Reader) {
	buf := make([]byte, 4096)
	for ended := false; !ended; {
		n, err := input.Read(buf)
		k.update(func() {
			for len(k.typed) >= maxTypeAhead && !k.ended {
				k.changed.Wait()
			}
			if !k.ended {
				k.typed = append(k.typed, buf[:n]...)
				k.deliverInterrupt()
			}
			k.ended = k.ended || err != nil
			ended = k.ended
		})
	}
}

// deliverInterrupt acts on Ctrl-C as a terminal driver does, discarding what
// was typed ahead of it.
func (k *keyboard) deliverInterrupt() {
	if k.holder == nil || k.holder.interrupt == nil {
		return
	}
	if i := bytes.LastIndexByte(k.typed, keyCtrlC); i >= 0 {
		k.typed = k.typed[i+1:]
		k.holder.interrupt()
	}
}

// keyLoan is one reader's use of the keyboard, from lend until giveBack.
type keyLoan struct {
	keyboard  *keyboard
	interrupt func()
	used      atomic.Bool
	paused    bool // guarded by the keyboard's lock
}

// lend passes the keyboard on. Ctrl-C calls interrupt, or is an ordinary key
// if that is nil.
func (k *keyboard) lend(interrupt func()) *keyLoan {
	loan := &keyLoan{keyboard: k, interrupt: interrupt}
	k.update(func() {
		k.holder = loan
		k.deliverInterrupt()
	})
	return loan
}

func (l *keyLoan) giveBack() {
	l.keyboard.update(func() { l.keyboard.holder = nil })
}

// Read waits for one key.
func (l *keyLoan) Read(p []byte) (n int, err error) {
	k := l.keyboard
	l.used.Store(true)
	k.start()
	k.update(func() {
		for k.holder == l && (l.paused || !k.ended && keyLength(k.typed) == 0) {
			k.changed.Wait()
		}
		if k.holder != l || keyLength(k.typed) == 0 {
			err = io.EOF
			return
		}
		n = copy(p, k.typed[:keyLength(k.typed)])
		k.typed = k.typed[n:]
		if l.interrupt != nil && slices.Contains(closingKeys, string(p[:n])) {
			l.paused = true
			time.AfterFunc(closingPause, func() { k.update(func() { l.paused = false }) })
		}
	})
	return n, err
}

// keyLength is the length of the first key in typed, or 0 if it is not all there yet.
func keyLength(typed []byte) int {
	switch {
	case !utf8.FullRune(typed):
		return 0
	case typed[0] != keyEscape:
		_, length := utf8.DecodeRune(typed)
		return length
	case len(typed) == 1 || typed[1] < ' ' || typed[1] > '~':
		return 1 // Escape itself
	case typed[1] != '[' && typed[1] != 'O':
		return 2 // Alt and a key
	}
	// A control sequence: parameters, then a final byte (ECMA-48, 5.4).
	for i := 2; i < len(typed); i++ {
		switch c := typed[i]; {
		case c < ' ' || c > '~' || i == maxKeyLength:
			return i
		case c >= '@':
			return i + 1
		}
	}
	return 0
}
