package server

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"lanai/admin"
	"lanai/admin/client"
	"lanai/admin/shell"
)

// tty is a real pseudo-terminal, with a test as the person at it.
type tty struct {
	*transcript
	t              *testing.T
	person, device *os.File
}

func newTTY(t *testing.T) *tty {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Skipf("no pseudo-terminals here: %v", err)
	}
	must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(t, err)
	// In blocking mode, as a program's standard input is.
	deviceFD, err := unix.Open(fmt.Sprintf("/dev/pts/%d", number), unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	must(t, err)
	device := os.NewFile(uintptr(deviceFD), "tty")
	term := &tty{&transcript{}, t, os.NewFile(uintptr(fd), "ptmx"), device}
	t.Cleanup(func() { _, _ = term.person.Close(), device.Close() })
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	term.setSize(100, 30)
	go func() { _, _ = io.Copy(term.transcript, term.person) }()
	return term
}

func (term *tty) setSize(width, height uint16) {
	fd := term.fd(term.device)
	must(term.t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: width, Row: height}))
}

func (term *tty) mode() unix.Termios {
	fd := term.fd(term.device)
	mode, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	must(term.t, err)
	return *mode
}

func (term *tty) waitRaw() {
	eventually(term.t, "the terminal is raw", func() bool { return term.mode().Lflag&unix.ICANON == 0 })
}

// press types keys, and waits for each of want in turn.
func (term *tty) press(keys string, want ...string) {
	term.t.Helper()
	_, err := term.person.WriteString(keys)
	must(term.t, err)
	for _, text := range want {
		term.expect(term.t, text)
	}
}

func (term *tty) run(ctx context.Context, c client.Client, args ...string) <-chan int {
	done := make(chan int, 1)
	go func() {
		code, err := c.Run(ctx, args, client.Stdio{In: term.device, Out: term.device, Err: term.device})
		if err != nil {
			shell.Complain(term.transcript, err)
		}
		done <- code
	}()
	return done
}

func openPrompt(t *testing.T, c client.Client) (*tty, <-chan int) {
	term := newTTY(t)
	done := term.run(t.Context(), c)
	term.press("", "Welcome.", promptText)
	term.waitRaw()
	return term, done
}

func TestPromptEditingAndHistory(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site, c client.Client) {
		term, _ := openPrompt(t, c)
		term.press("echo ac\x1b[Db\r", `["abc"]`, promptText)
		term.press("cho x\x1b[1~e\x1bOFy\r", `["xy"]`, promptText)
		term.press("\x1b\x1b[15~echo é\xff junk\x17\r", `["é"]`, promptText)
		term.press("mark\x03", "mark^C", promptText)
		term.press("\r\x1b[A\x1bOA\r", `["xy"]`, promptText)
		term.press("echo 1\r\nfail\r\necho 2\r\n", `["1"]`, "it failed", `["2"]`)
		term.press("mark | less\r", "no shell here")
		term.press("mark "+strings.Repeat("1", 4096)+"\r", "fewer than 4096 characters")
		term.press("panic\rterminal\r", "internal error", "xterm {100 30} nocolor=false")
		if s.tree.marks.Load() != 0 {
			t.Error("an abandoned or refused line ran")
		}
	})
}

func TestPromptCompletes(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *site, c client.Client) {
		term, _ := openPrompt(t, c)
		term.press("ec\tn\t\t", "node01  node02")
		term.press("2\trole \tt\t\r", `["node02" "role" "`+roleOf(t, c)+`" "two words"]`)
		term.press("echo b\t\r", `["b"]`)
		term.press("ec 1\x02\x02\t\r", `["1"]`)
		term.press("echo \"tw\t\r", `["two words"]`)
	})
}

func TestCtrlCStopsTheCommandOnly(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site, c client.Client) {
		term, _ := openPrompt(t, c)
		term.press("wait\r", "waiting")
		term.press("mark\r\x03echo next\r", "^C", `["next"]`)
		term.press("lines 2000000000\r", "1000 ")
		term.press("\x03echo after\r", "^C", `["after"]`)
		term.press("view\rx", `key "x"`)
		term.press("\x03", "view closed", promptText)
		if s.tree.marks.Load() != 0 {
			t.Error("what was typed before Ctrl-C ran")
		}
	})
}

func TestViewBorrowsTheKeyboard(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *site, c client.Client) {
		term, _ := openPrompt(t, c)
		term.press("view\ra\x1b[Bé", `key "a"`, `key "\x1b[B"`, `key "é"`)
		term.setSize(132, 50)
		must(t, syscall.Kill(os.Getpid(), syscall.SIGWINCH))
		term.press("", "size {132 50}")
		term.press("q", "view closed", promptText)
		term.press("terminal\r", "xterm {132 50}")
	})
}

func TestTerminalIsRestored(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *site, c client.Client) {
		for keys, want := range map[string]int{"\x04": 0, "fail\rexit\r": 0, "quit 4\r": 4} {
			term, done := openPrompt(t, c)
			term.press(keys)
			if code := receive(t, done); code != want || term.mode().Lflag&unix.ICANON == 0 {
				t.Errorf("after %q: exit %d, want %d; mode %+v", keys, code, want, term.mode())
			}
		}

		term := newTTY(t)
		before := term.mode()
		ctx, cancel := context.WithCancel(t.Context())
		done := term.run(ctx, c, "view")
		term.waitRaw()
		cancel()
		term.press("", "\x1b[?1049l")
		if code := receive(t, done); code != admin.ExitInterrupted || term.mode() != before {
			t.Errorf("exit %d with mode %+v, want %d with %+v", code, term.mode(), admin.ExitInterrupted, before)
		}
	})
}

func TestPlainCommandOnATerminalLeavesTypeAhead(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *site, c client.Client) {
		term := newTTY(t)
		t.Setenv("NO_COLOR", "1")
		term.press("ls\n", "ls")
		receive(t, term.run(t.Context(), c, "terminal"))
		term.press("", "xterm {100 30} nocolor=true")
		fd := term.fd(term.device)
		if waiting, err := unix.IoctlGetInt(fd, unix.TIOCINQ); waiting != len("ls\n") {
			t.Errorf("%d bytes are left for the shell (%v), want 3", waiting, err)
		}
	})
}

// fd returns a file's descriptor without switching it to blocking mode, as Fd would.
func (term *tty) fd(file *os.File) (fd int) {
	raw, err := file.SyscallConn()
	must(term.t, err)
	must(term.t, raw.Control(func(descriptor uintptr) { fd = int(descriptor) }))
	return fd
}
