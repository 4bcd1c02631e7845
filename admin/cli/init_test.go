package cli

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"lanai/admin"
	"lanai/admin/server"
)

// describeTree gives the mode and the content or target of all below root.
func describeTree(t *testing.T, root string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			if content = string(data); len(data) > 1<<16 {
				content = fmt.Sprintf("%x", sha256.Sum256(data))
			}
		}
		tree[strings.TrimPrefix(path, root)] = strings.TrimSpace(info.Mode().String() + " " + content)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func expectInTree(t *testing.T, tree, want map[string]string) {
	t.Helper()
	for path, part := range want {
		if got := tree[path]; !strings.Contains(got, part) || part == "" && got != "" {
			t.Errorf("%s is %q, want %q", path, got, part)
		}
	}
}

func TestInitInstallsAndThenChangesNothing(t *testing.T) {
	root := t.TempDir()
	invokeCLI(t, 0, "init", "--root", root)
	expectInTree(t, describeTree(t, root), map[string]string{
		"/etc/lanai/lanai.toml":             "-rw-r--r-- # lanai's configuration",
		"/etc/lanai/viewer.keys":            "-rw-r--r-- # Public keys",
		"/etc/systemd/system/lanai.service": "ExecStart=/usr/local/bin/lanai serve\n",
		"/var/lib/lanai":                    "drwx------",
		"/usr/local/bin/lanai":              "-rwxr-xr-x",
		"/usr/local/bin/showq":              "Lrwxrwxrwx lanai",
		"/usr/local/bin/top":                "",
	})
	for _, path := range []string{"/etc/lanai/lanai.toml", "/etc/lanai/admin.keys", "/etc/systemd/system/lanai.service", "/usr/local/bin/lanai"} {
		placeFile(t, root+path, "# the site's own")
	}
	before := describeTree(t, root)
	if out, _ := invokeCLI(t, 0, "init", "--root", root); !strings.Contains(out, "another build") {
		t.Errorf("it does not say that the program is another: %s", out)
	}
	if diff := cmp.Diff(before, describeTree(t, root)); diff != "" {
		t.Error(diff)
	}
}

func TestInitWritesAUnitForTheConfiguration(t *testing.T) {
	root := t.TempDir()
	placeFile(t, root+"/etc/lanai/lanai.toml", "state_dir = '/srv/100% lanai'\nadmin.socket = '/srv/sockets/lanai'")
	invokeCLI(t, 0, "init", "--root", root, "--bin-dir", "/usr/bin")
	const unit = "/etc/systemd/system/lanai.service"
	expectInTree(t, describeTree(t, root), map[string]string{
		unit:              "ReadWritePaths=\"/srv/100%% lanai\"\nReadWritePaths=-/srv/sockets\n",
		"/srv/100% lanai": "drwx------",
	})
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("systemd-analyze is not installed")
	}
	// It also looks for the programs, which are not on this machine.
	out, _ := exec.Command("systemd-analyze", "verify", root+unit).CombinedOutput()
	for line := range strings.Lines(string(out)) {
		if strings.HasPrefix(line, root) && !strings.Contains(line, "Unknown") {
			t.Error(line)
		}
	}
}

func TestInitReplacesMauiOnlyWhenAskedAndPutsItBack(t *testing.T) {
	for _, dir := range []string{"/usr/local/maui/bin", "/usr/local/bin", "/site/bin"} {
		t.Run(dir, func(t *testing.T) {
			root := t.TempDir()
			t.Setenv("PATH", "/site/bin:/other/bin")
			for _, name := range []string{"showq", "checkjob", "mclient"} {
				placeFile(t, filepath.Join(root, dir, name), "Maui's "+name)
			}
			placeFile(t, root+"/other/bin/diagnose", "not Maui's")
			invokeCLI(t, 0, "init", "--root", root)
			before := describeTree(t, root)
			expectInTree(t, before, map[string]string{dir + "/showq": "Maui's showq", "/usr/local/bin/showres": ""})

			for range 2 {
				invokeCLI(t, 0, "init", "--root", root, "--replace-maui")
				expectInTree(t, describeTree(t, root), map[string]string{
					dir + "/showq": "Lrwxrwxrwx /usr/local/bin/lanai", dir + "/showq.maui": "Maui's showq", dir + "/mclient": "Maui's mclient",
					"/usr/local/bin/showres": "Lrwxrwxrwx lanai", "/usr/local/bin/diagnose": "", "/other/bin/diagnose": "not Maui's",
				})
			}
			placeFile(t, root+"/etc/lanai/lanai.toml", "the way back needs no sound configuration")
			invokeCLI(t, 0, "init", "--root", root, "--restore-maui")
			after := describeTree(t, root)
			after["/etc/lanai/lanai.toml"] = before["/etc/lanai/lanai.toml"]
			if diff := cmp.Diff(before, after); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestInitAddsAnAdminKeyOnce(t *testing.T) {
	root, dir := t.TempDir(), t.TempDir()
	public, private, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewPublicKey(public)
	secret, _ := ssh.MarshalPrivateKey(private, "")
	for _, wrong := range []string{dir + "/none", placeFile(t, dir+"/empty", ""), placeFile(t, dir+"/id", string(pem.EncodeToMemory(secret)))} {
		invokeCLI(t, 1, "init", "--root", root, "--admin-key", wrong)
	}
	if tree := describeTree(t, root); len(tree) != 1 {
		t.Errorf("a refused key left %v", tree)
	}

	keys := placeFile(t, root+"/etc/lanai/admin.keys", "# with no line break")
	file := placeFile(t, dir+"/id.pub", "\ufeff"+strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))+" me@laptop\r\n")
	for range 2 {
		invokeCLI(t, 0, "init", "--root", root, "--admin-key", file, "--admin-key", file)
	}
	if usable, faults := server.CheckKeys(admin.Access{AdminKeys: keys}); usable != 1 || len(faults) > 0 {
		t.Errorf("%d usable keys, and %v", usable, faults)
	}
}
