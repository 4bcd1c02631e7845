package server

import (
	"crypto/rsa"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"lanai/admin"
	"lanai/sched/units"
)

const minRSABits = 2048

// listedKey is one line of an authorized_keys file.
type listedKey struct {
	fingerprint string
	comment     string
	role        admin.Role

	from    []addressPattern // nil for anywhere
	expires time.Time        // zero for never
	noPTY   bool
}

// isClientHost reports whether the key is a host's, which vouches for its users.
// No other key has the user role.
func (k *listedKey) isClientHost() bool { return k.role == admin.User }

// CheckKeyLine says why the server would refuse a line of a keys file, if it would.
func CheckKeyLine(line string) error {
	_, err := parseKeyLine(line, admin.User)
	return err
}

// parseKeyLine fails for a key with any option that would not be enforced.
func parseKeyLine(line string, role admin.Role) (listedKey, error) {
	public, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return listedKey{}, errors.New("not a public key: want one line as in id_ed25519.pub")
	}
	if err := checkKeyType(public); err != nil {
		return listedKey{}, err
	}
	key := listedKey{fingerprint: ssh.FingerprintSHA256(public), comment: units.Printable(comment), role: role}
	for _, option := range options {
		if err := key.apply(option); err != nil {
			return listedKey{}, err
		}
	}
	return key, nil
}

func checkKeyType(public ssh.PublicKey) error {
	if _, ok := public.(*ssh.Certificate); ok {
		return errors.New("certificates are not supported: list the key itself")
	}
	if public.Type() == "ssh-dss" {
		return errors.New("DSA keys are too weak: make one with ssh-keygen -t ed25519")
	}
	if wrapped, ok := public.(ssh.CryptoPublicKey); ok {
		if key, ok := wrapped.CryptoPublicKey().(*rsa.PublicKey); ok && key.N.BitLen() < minRSABits {
			return fmt.Errorf("RSA keys need at least %d bits, and this has %d", minRSABits, key.N.BitLen())
		}
	}
	return nil
}

func (k *listedKey) apply(option string) (err error) {
	name, value, hasValue := strings.Cut(option, "=")
	if name = strings.ToLower(name); hasValue {
		name += "="
		value = strings.Trim(value, `"`)
	}
	switch name {
	case "from=":
		if k.from != nil {
			return errors.New("from= is given twice")
		}
		k.from, err = parseAddressPatterns(value)
	case "expiry-time=":
		var expires time.Time
		if expires, err = parseExpiry(value); k.expires.IsZero() || expires.Before(k.expires) {
			k.expires = expires
		}
	case "restrict", "no-pty":
		k.noPTY = true
	case "pty":
		k.noPTY = false
	case "no-port-forwarding", "no-agent-forwarding", "no-x11-forwarding", "no-user-rc":
		// These hold for every key.
	default:
		return fmt.Errorf("the option %q is not supported", name)
	}
	return err
}

// parseExpiry reads YYYYMMDD[HHMM[SS]], in local time unless it ends in Z.
func parseExpiry(value string) (time.Time, error) {
	zone := time.Local
	digits, utc := strings.CutSuffix(strings.ToUpper(value), "Z")
	if utc {
		zone = time.UTC
	}
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if when, err := time.ParseInLocation(layout, digits, zone); err == nil && when.Unix() > 0 {
			return when, nil
		}
	}
	return time.Time{}, fmt.Errorf("expiry-time=%q is not YYYYMMDD[HHMM[SS]][Z]", value)
}

// permits says why the key may not be used from this address now, if so.
func (k *listedKey) permits(addr netip.Addr, now time.Time) error {
	if k.expired(now) {
		return fmt.Errorf("the key expired at %s", k.expires.Format(time.RFC3339))
	}
	matching := slices.DeleteFunc(slices.Clone(k.from), func(p addressPattern) bool { return !p.matches(addr) })
	excluded := slices.ContainsFunc(matching, func(p addressPattern) bool { return p.negated })
	if k.from != nil && (excluded || len(matching) == 0) {
		return fmt.Errorf("the key's from= option does not allow %s", addr)
	}
	return nil
}

func (k *listedKey) expired(now time.Time) bool {
	return !k.expires.IsZero() && !now.Before(k.expires)
}

// addressPattern is one item of from=: a network, or an address with * and ?.
type addressPattern struct {
	negated  bool
	network  netip.Prefix
	wildcard string
}

func parseAddressPatterns(list string) ([]addressPattern, error) {
	var patterns []addressPattern
	for item := range strings.SplitSeq(strings.ToLower(list), ",") {
		var p addressPattern
		item, p.negated = strings.CutPrefix(strings.TrimSpace(item), "!")
		if addr, err := netip.ParseAddr(item); err == nil {
			p.network = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		} else if network, err := netip.ParsePrefix(item); err == nil && network == network.Masked() {
			p.network = network
		} else if isAddressWildcard(item) {
			p.wildcard = item
		} else {
			return nil, fmt.Errorf("from= takes addresses such as 10.1.2.3, 10.1.2.* or 10.1.0.0/16, and no host names: %q", item)
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

func isAddressWildcard(item string) bool {
	alphabet := "*?.0123456789"
	if strings.Contains(item, ":") {
		alphabet += ":abcdef"
	}
	return strings.ContainsAny(item, "*?") && strings.Trim(item, alphabet) == ""
}

func (p addressPattern) matches(addr netip.Addr) bool {
	if p.network.IsValid() {
		return p.network.Contains(addr)
	}
	matched, _ := path.Match(p.wildcard, addr.String()) // its alphabet cannot make a bad pattern
	return matched
}
