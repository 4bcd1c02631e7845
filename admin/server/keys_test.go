package server

import (
	"crypto/rand"
	"crypto/rsa"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"lanai/admin"
)

func TestKeyOptionsAreHonoured(t *testing.T) {
	line := newKey(t).line("ada")
	now := time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		options, from string
		want          bool
	}{
		{`from="10.1.2.3"`, "10.1.2.3", true},
		{`from="10.1.2.3"`, "10.1.2.30", false},
		{`FROM="10.9.9.9,10.1.0.0/16"`, "10.1.200.3", true},
		{`from="10.1.0.0/16"`, "10.2.0.1", false},
		{`from="10.1.*"`, "10.1.2.3", true},
		{`from="10.1.2.?"`, "10.1.2.34", false},
		{`from="10.*,!10.1.2.3"`, "10.1.2.3", false},
		{`from="!10.1.2.3"`, "10.1.2.4", false},
		{`from="*,!10.1.0.0/16"`, "fd00::1", true},
		{`from="FD00::/8"`, "fd00::1", true},
		{`from="fd00:*"`, "fe80::1", false},
		{`expiry-time="20300617"`, "10.1.2.3", true},
		{`expiry-time="20300614"`, "10.1.2.3", false},
		{`expiry-time="203006151201Z"`, "10.1.2.3", true},
		{`expiry-time="20300615120000Z"`, "10.1.2.3", false},
		{`expiry-time="20200101",expiry-time="20400101"`, "10.1.2.3", false},
		{`restrict,no-port-forwarding,no-X11-forwarding,no-agent-forwarding,no-user-rc`, "10.1.2.3", true},
	} {
		key, err := parseKeyLine(test.options+" "+line, admin.Admin)
		must(t, err)
		if err := key.permits(netip.MustParseAddr(test.from), now); (err == nil) != test.want {
			t.Errorf("%s from %s: %v, want allowed=%t", test.options, test.from, err, test.want)
		}
	}
}

func TestKeysThatCannotBeHonouredAreRefused(t *testing.T) {
	key := newKey(t)
	short, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	shortKey, err := ssh.NewPublicKey(&short.PublicKey)
	must(t, err)
	certificate := &ssh.Certificate{Key: key.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"ada"}}
	must(t, certificate.SignCert(rand.Reader, key))

	lines := map[string]string{
		keyLine(shortKey, ""):    "2048 bits",
		keyLine(certificate, ""): "certificates",
		key.line("")[:40]:        "not a public key",
	}
	for options, want := range map[string]string{
		`command="showq"`:                 `"command=" is not supported`,
		`cert-authority`:                  "not supported",
		`verify-required`:                 "not supported",
		`from`:                            "not supported",
		`from=""`:                         "addresses",
		`from="*,!*.example.org"`:         "no host names",
		`from="10.1.2.3/8"`:               "addresses",
		`from="10.1.2.3",from="10.1.2.4"`: "twice",
		`expiry-time="2030-01-01"`:        "YYYYMMDD",
		`expiry-time="00010101Z"`:         "YYYYMMDD",
	} {
		lines[options+" "+key.line("")] = want
	}
	for line, want := range lines {
		_, err := parseKeyLine(line, admin.Admin)
		wantError(t, err, want)
	}
}

func TestCheckKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "admin.keys")
	access := admin.Access{AdminKeys: path, ViewerKeys: path + ".missing"}
	clean := "# staff\n" + newKey(t).line("ada") + "oops\n\n" + newKey(t).line("bo")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for name, text := range map[string]string{
		"clean":    clean,
		"Windows":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":       strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":   utf16,
		"tabs":     strings.TrimSpace(strings.ReplaceAll(clean, " ", "\t")),
		"indented": strings.ReplaceAll(clean, "\n", " \n  "),
	} {
		writeFile(t, path, text)
		usable, faults := CheckKeys(access)
		if usable != 2 || len(faults) != 1 {
			t.Fatalf("%s: %d keys and faults %v, want 2 and one", name, usable, faults)
		}
		wantError(t, faults[0], "admin.keys:3: not a public key")
	}

	for want, spoil := range map[string]func(){
		"chmod o-w":    func() { must(t, os.Chmod(path, 0o666)) },
		"4 MiB":        func() { must(t, os.Truncate(path, maxKeysFile+1)) },
		"expired at 2": func() { writeFile(t, path, `expiry-time="20010102" `+newKey(t).line("")) },
	} {
		writeFile(t, path, clean)
		spoil()
		usable, faults := CheckKeys(access)
		if usable != 0 || len(faults) != 1 {
			t.Fatalf("%s: %d keys and faults %v, want none and one", want, usable, faults)
		}
		wantError(t, faults[0], want)
	}
}

func FuzzParseKeyLine(f *testing.F) {
	f.Add(`from="10.*,!10.0.0.0/24",expiry-time="20300101Z",restrict`, "ada\x1b[2J")
	public := strings.TrimSpace(newKey(f).line(""))
	f.Fuzz(func(t *testing.T, options, comment string) {
		key, err := parseKeyLine(options+" "+public+" "+comment, admin.Viewer)
		if err != nil {
			return
		}
		_ = key.permits(netip.MustParseAddr("10.0.0.1"), time.Unix(0, 0))
		if caller := key.caller(); caller.Role != admin.Viewer || strings.ContainsAny(caller.Name, "\x1b\r\n") {
			t.Errorf("caller %+v", caller)
		}
	})
}
