package cli

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"lanai/admin/client"
	"lanai/pbsproto/pbssim"
)

func TestServeUnderSystemd(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	sim, err := pbssim.Start(pbssim.Options{Home: filepath.Join(dir, "torque")})
	check(err)
	defer sim.Close()
	check(sim.AddNode(pbssim.Node{Name: "n1"}))

	path, socket := filepath.Join(dir, "lanai.toml"), filepath.Join(dir, "s")
	configure := func(more string) {
		check(os.WriteFile(path, fmt.Appendf(nil, "state_dir = %q\n[torque]\nhome = %q\nwake = \"\"\n[admin]\nlisten = \"\"\nsocket = %q\n%s",
			filepath.Join(dir, "state"), filepath.Join(dir, "torque"), socket, more), 0o600))
	}
	configure("")

	notices, err := net.ListenPacket("unixgram", filepath.Join(dir, "n"))
	check(err)
	defer notices.Close()
	t.Setenv("NOTIFY_SOCKET", notices.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "200000")
	t.Setenv("WATCHDOG_PID", "")
	heard := make(chan string, 10_000)
	go func() {
		for buffer := make([]byte, 256); ; {
			n, _, err := notices.ReadFrom(buffer)
			if err != nil {
				return
			}
			heard <- string(buffer[:n])
		}
	}()
	hears := func(notice string) {
		t.Helper()
		for timeout := time.After(time.Minute); ; {
			select {
			case got := <-heard:
				if strings.HasPrefix(got, notice) {
					return
				}
			case <-timeout:
				t.Fatalf("systemd never heard %s", notice)
			}
		}
	}
	answers := func(want string, args ...string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			var out strings.Builder
			_, err := client.Local{Socket: socket}.Run(t.Context(), args, client.Stdio{In: strings.NewReader(""), Out: &out, Err: &out})
			check(err)
			if strings.Contains(out.String(), want) {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("%v never said %q:\n%s", args, want, &out)
			}
		}
	}

	exit := make(chan int, 1)
	go func() { exit <- run([]string{"serve", "--config", path}, t.Output(), t.Output()) }()
	hears("READY=1")
	hears("WATCHDOG=1")
	_, err = sim.Submit(pbssim.Job{})
	check(err)
	answers("Running", "showq")

	var refusal strings.Builder
	if code := run([]string{"serve", "--config", path}, &refusal, &refusal); code == 0 || !strings.Contains(refusal.String(), "--standby") {
		t.Errorf("a second lanai: exit %d, %s", code, &refusal)
	}

	configure("[user.alice]\nmax_gpus = 3")
	check(syscall.Kill(os.Getpid(), syscall.SIGHUP))
	answers("SIGHUP", "audit")

	check(syscall.Kill(os.Getpid(), syscall.SIGTERM))
	hears("STOPPING=1")
	if code := <-exit; code != 0 {
		t.Errorf("exit %d", code)
	}
	if _, err := os.Stat(socket); err == nil {
		t.Error("the socket was left behind")
	}
}
