package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"lanai/admin/internal/wire"
)

// When many jobs call at once, the head drops the oldest logins in progress. A
// relay then tries again after a random pause, whose bound doubles each time so that
// the calls spread out.
const (
	firstPause = time.Second
	lastPause  = 32 * time.Second
)

// Head is a client host's way to the scheduler. Each caller gets an SSH connection
// of their own, so an idle host costs the head nothing, and a restart of either
// side leaves nothing stale.
type Head struct {
	Host   string     // host[:port]
	Signer ssh.Signer // the key by which the head has admitted this host
	// KeyFile holds the head's public key. If there is no such file, the key of the
	// first head that admits this host is written there.
	KeyFile string
	Log     *slog.Logger

	mu      sync.Mutex
	unsaved ssh.PublicKey // the head's key, if KeyFile could not be written
}

// Open returns a connection on which the scheduler serves user. It closes when ctx ends.
func (h *Head) Open(ctx context.Context, user wire.RelayedUser) (io.ReadWriter, error) {
	for pause := firstPause; ; pause *= 2 {
		channel, err := h.open(ctx, user)
		if !wasDropped(err) {
			return channel, err
		}
		if pause > lastPause {
			return nil, fmt.Errorf("the scheduler on %s keeps hanging up, as it does when it has too many callers: try again shortly (%w)", h.Host, err)
		}
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (h *Head) open(ctx context.Context, user wire.RelayedUser) (io.ReadWriter, error) {
	address := Remote{Host: h.Host}.address()
	conn, err := dial(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the scheduler on %s: it is down, or has admitted no host. Jobs that are running go on (%w)", h.Host, err)
	}
	if err := conn.SetDeadline(time.Now().Add(dialTimeout)); err != nil {
		return nil, err
	}
	var headKey ssh.PublicKey
	client, err := logIn(conn, address, []ssh.Signer{h.Signer}, func(_ string, _ net.Addr, key ssh.PublicKey) error {
		headKey = key
		return h.checkKey(key)
	})
	switch {
	case errors.Is(err, errKeysRefused):
		return nil, fmt.Errorf("%s has not admitted this host, whose key is %s. Its administrator can, with \"lanai admit\"", h.Host, fingerprints([]ssh.Signer{h.Signer}))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("the scheduler on %s does not answer. Jobs that are running go on", h.Host)
	case err != nil:
		return nil, err
	}
	channel, requests, err := client.OpenChannel(wire.RelayChannel, ssh.Marshal(user))
	if err != nil {
		return nil, fmt.Errorf("the scheduler on %s did not take the call: %w", h.Host, err)
	}
	go ssh.DiscardRequests(requests)
	h.remember(headKey)
	return channel, conn.SetDeadline(time.Time{})
}

// knownKey returns nil before the first contact. The caller holds h.mu.
func (h *Head) knownKey() (ssh.PublicKey, error) {
	text, err := os.ReadFile(h.KeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return h.unsaved, nil
	} else if err != nil {
		return nil, err
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s holds no public key: root can remove it, to have the head's key learnt again", h.KeyFile)
	}
	return key, nil
}

func (h *Head) checkKey(key ssh.PublicKey) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	known, err := h.knownKey()
	if known != nil && !bytes.Equal(known.Marshal(), key.Marshal()) {
		return fmt.Errorf("the host key of %s has changed to %s, so someone may be posing as it. If the change is expected, root can remove %s and restart the relay",
			h.Host, ssh.FingerprintSHA256(key), h.KeyFile)
	}
	return err
}

// remember keeps the head's key, if this is the first contact.
func (h *Head) remember(key ssh.PublicKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if known, err := h.knownKey(); known != nil || err != nil {
		return
	}
	h.Log.Info("learnt the head's key", "head", h.Host, "host_key", ssh.FingerprintSHA256(key))
	if err := os.WriteFile(h.KeyFile, ssh.MarshalAuthorizedKey(key), 0o644); err != nil {
		h.unsaved = key
		h.Log.Warn("the head's key is known only until the relay stops", "error", err.Error())
	}
}
