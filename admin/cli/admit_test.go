package cli

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"lanai/admin/server"
)

// initClient sets up an image, and returns the words of the line that admits it.
func initClient(t *testing.T, root string) []string {
	t.Helper()
	out, _ := invokeCLI(t, 0, "init", "--client", "head:2200", "--root", root)
	line := regexp.MustCompile(`as root on head:\n  lanai (admit nodes ssh-ed25519 \S+)\n`).FindStringSubmatch(out)
	if line == nil {
		t.Fatalf("it does not say how to admit the host:\n%s", out)
	}
	return strings.Fields(line[1])
}

func TestInitClientInstallsAndThenChangesNothing(t *testing.T) {
	root := t.TempDir()
	admit := initClient(t, root)
	before := describeTree(t, root)
	expectInTree(t, before, map[string]string{
		"/etc/lanai/client":                                               "drwxr-xr-x",
		"/etc/lanai/client/head":                                          "-rw-r--r-- head:2200",
		"/etc/lanai/client/ssh_host_ed25519_key":                          "-rw------- ",
		"/etc/systemd/system/lanai-relay.service":                         "ExecStart=/usr/local/bin/lanai relay\n",
		"/etc/systemd/system/multi-user.target.wants/lanai-relay.service": "Lrwxrwxrwx /etc/systemd/system/lanai-relay.service",
		"/usr/local/bin/showq":                                            "Lrwxrwxrwx lanai",
		"/etc/systemd/system/lanai.service":                               "",
		"/var/lib/lanai":                                                  "",
	})
	if diff := cmp.Diff(admit, initClient(t, root)) + cmp.Diff(before, describeTree(t, root)); diff != "" {
		t.Error(diff)
	}
	for head, want := range map[string]string{"other": "is a client of head:2200", "": "such as head", "a b": "such as head", "head:0": "such as head"} {
		if _, said := invokeCLI(t, 1, "init", "--client", head, "--root", root); !strings.Contains(said, want) {
			t.Errorf("--client %q: %s", head, said)
		}
	}
}

func TestAdmitListAndRevoke(t *testing.T) {
	dir := t.TempDir()
	config := placeFile(t, dir+"/lanai.toml", fmt.Sprintf("state_dir = '%[1]s/state'\nadmin.client_keys = '%[1]s/client.keys'", dir))
	expect := func(code int, want string, args ...string) {
		t.Helper()
		out, errs := invokeCLI(t, code, append(args, "--config", config)...)
		if !regexp.MustCompile(want).MatchString(out + errs) {
			t.Errorf("%v: no %q in:\n%s%s", args, want, out, errs)
		}
	}
	first, second := initClient(t, t.TempDir()), initClient(t, t.TempDir())
	expect(0, "No host is admitted", "admit")
	expect(0, "no host is admitted.*lanai init --client HEAD.*lanai admit", "check", "--offline")

	expect(0, "Admitted nodes SHA256:", first...)
	expect(0, "Admitted nodes", append(first, "--from", "10.1.0.0/16")...)
	expect(1, "nodes is admitted with another key", second...)
	expect(0, "Admitted login1", "admit", "login1", second[2]+" "+second[3])
	expect(0, `^nodes SHA256:\S+ from="10.1.0.0/16"\nlogin1 SHA256:\S+\n$`, "admit")
	expect(0, "admitted hosts and images: 2", "check", "--offline")

	expect(1, "not a public key", "admit", "login2", "ssh-ed25519", "AAAA")
	expect(1, "not a name", "admit", "two\nlines", first[2], first[3])
	expect(1, "give a name and a key", "admit", "login2")
	expect(1, "no host names", append(first, "--from", "login1")...)
	expect(1, "no host is admitted as", "admit", "--revoke", "login2")

	expect(0, "no longer admitted", "admit", "--revoke", "nodes")
	expect(0, `^login1 \S+\n$`, "admit")

	placeFile(t, config, fmt.Sprintf("state_dir = '%[1]s/state'\nadmin = {client_keys = '%[1]s/client.keys', listen = 'off'}", dir))
	expect(1, `admin.listen is "off"`, first...)
	expect(0, `warning +clients +hosts are admitted, but`, "check", "--offline")
}

func TestHostsAdmittedAtOnceAreAllListed(t *testing.T) {
	dir := t.TempDir()
	config := placeFile(t, dir+"/lanai.toml", fmt.Sprintf("admin.client_keys = '%s/client.keys'", dir))
	const hosts = 20
	var admitting sync.WaitGroup
	for i := range hosts {
		key, err := server.LoadHostKey(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		admitting.Go(func() {
			run([]string{"admit", "--config", config, fmt.Sprint("n", i), string(ssh.MarshalAuthorizedKey(key.PublicKey()))}, io.Discard, os.Stderr)
		})
	}
	admitting.Wait()
	if out, _ := invokeCLI(t, 0, "admit", "--config", config); strings.Count(out, "\n") != hosts {
		t.Error(out)
	}
}

func TestHostFlagMeansTheRelayUnlessSSHIsSetUp(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	const head = "head.lanai.invalid:2222"
	if !(route{host: "head"}).isForRelay(head) || (route{host: "other"}).isForRelay(head) || (route{host: "head"}).isForRelay("") {
		t.Error("only the client host's own head is for its relay")
	}
	key, err := server.LoadHostKey(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	placeFile(t, home+"/.ssh/known_hosts", "[head]:2222 "+string(ssh.MarshalAuthorizedKey(key.PublicKey())))
	if (route{host: "head"}).isForRelay(head) {
		t.Error("a user who knows the head's key loses the role of her own")
	}
}
