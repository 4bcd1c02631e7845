package install

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lanai/admin"
	"lanai/admin/server"
)

// ReadKeys returns the lines of a file of public keys, if lanai would accept them all.
func ReadKeys(path string) ([][]byte, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	usable, faults := server.CheckKeys(admin.Access{AdminKeys: path})
	if len(faults) > 0 {
		return nil, faults[0]
	}
	if usable == 0 {
		return nil, fmt.Errorf("%s holds no key: name a file such as id_ed25519.pub", path)
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return keyLines(text), err
}

func keyLines(text []byte) (lines [][]byte) {
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if fingerprint(line) != "" {
			lines = append(lines, bytes.TrimSpace(line))
		}
	}
	return lines
}

func fingerprint(line []byte) string {
	key, _, _, _, err := ssh.ParseAuthorizedKey(line)
	if err != nil {
		return ""
	}
	return ssh.FingerprintSHA256(key)
}

// AddKeys appends to a keys file the lines whose keys it lacks.
func (in *Installer) AddKeys(path string, lines [][]byte) error {
	text, err := os.ReadFile(in.real(path))
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, line := range keyLines(text) {
		listed[fingerprint(line)] = true
	}
	for _, line := range lines {
		key := fingerprint(line)
		if listed[key] {
			in.say("kept", "%s in %s", key, path)
			continue
		}
		lineBreak := ""
		if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			lineBreak, text = "\n", nil
		}
		file, err := os.OpenFile(in.real(path), os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(file, "%s%s\n", lineBreak, line)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		listed[key] = true
		in.say("added", "%s to %s", key, path)
	}
	return nil
}
