package demo

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"lanai/admin/client"
	"lanai/admin/server"
	"lanai/sched"
	"lanai/sched/daemon"
)

const keyName = "id_ed25519"

// makeKey makes the administrator's key, and lists it.
func (c *Cluster) makeKey() error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	if c.signer, err = ssh.NewSignerFromKey(private); err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "demo")
	if err != nil {
		return err
	}
	listed := ssh.MarshalAuthorizedKey(c.signer.PublicKey())
	return errors.Join(
		os.WriteFile(filepath.Join(c.dir, keyName), pem.EncodeToMemory(block), 0o600),
		os.WriteFile(c.config.Admin.AdminKeys, append(listed[:len(listed)-1], " demo\n"...), 0o600))
}

// Login returns two ways to the administrator's shell: a client, and a command
// line for OpenSSH that neither reads nor changes the user's own ~/.ssh.
func (c *Cluster) Login(server *server.Server) (remote client.Remote, sshLine string, err error) {
	address := server.SSHAddr()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return remote, "", fmt.Errorf("the SSH port did not open: %w", err)
	}
	config, knownHosts := filepath.Join(c.dir, "ssh"), filepath.Join(c.dir, "known_hosts")
	err = errors.Join(
		os.WriteFile(knownHosts, fmt.Appendln(nil, knownhosts.Line([]string{address}, server.HostKey())), 0o600),
		os.WriteFile(config, fmt.Appendf(nil, "IdentityFile %q\nIdentitiesOnly yes\nUserKnownHostsFile %q\n", filepath.Join(c.dir, keyName), knownHosts), 0o600))
	if strings.ContainsAny(config, " \t'\"$&;()*?") {
		config = "'" + strings.ReplaceAll(config, "'", `'\''`) + "'"
	}
	remote = client.Remote{Host: address, Signer: c.signer, HostKey: server.HostKey()}
	return remote, fmt.Sprintf("ssh -F %s -p %s admin@%s", config, port, host), err
}

// Tour says what to try first.
func Tour(v *daemon.View, sshLine string) string {
	job := "JOB"
	if i := slices.IndexFunc(v.Plan.Waiting, func(w sched.Wait) bool { return w.Promise != 0 }); i >= 0 {
		job = sched.ShortID(v.Plan.Waiting[i].Job.ID)
	}
	return fmt.Sprintf(`
This cluster is simulated; the scheduler is real. Ctrl-D leaves. Try:
  top          the view above, live      checkjob %-5s why that job waits
  showq        the queue, as in Maui     showgpus       sick and idle GPUs
  diagnose -f  who is over their share   showplan       what starts when
Or, from another terminal:
  %s
`, job, sshLine)
}
