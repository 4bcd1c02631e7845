package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"lanai/admin"
	"lanai/admin/client"
	"lanai/admin/internal/wire"
)

func TestOneCommand(t *testing.T) {
	awkward := []string{"", "two words", "it's", `"q"`, `back\slash`, "$HOME", "|", "a;", "#x", "line\nbreak", "12[3]", "é\xff"}
	everyWay(t, func(t *testing.T, _ *site, c client.Client) {
		for _, test := range []struct {
			args  []string
			stdin string
			want  result
		}{
			{append([]string{"echo"}, awkward...), "", result{Out: fmt.Sprintf("%q\n", awkward)}},
			{[]string{"fail"}, "", result{Code: 3, Err: "it failed\n"}},
			{[]string{"terminal"}, "", result{Out: "no terminal\n"}},
			{[]string{"exit", "7"}, "", result{Code: 7}},
			{[]string{"cat"}, strings.Repeat("input\n", 50_000), result{Out: strings.Repeat("input\n", 50_000)}},
		} {
			if diff := cmp.Diff(test.want, run(t, c, test.stdin, test.args...)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", test.args[0], diff)
			}
		}
	})
}

func TestCommandLeavesUnwantedInputAlone(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *site, c client.Client) {
		rest := strings.NewReader("the next turn of a while-read loop\n")
		_, err := try(t.Context(), c, rest, "whoami")
		must(t, err)
		if rest.Len() != int(rest.Size()) {
			t.Error("standard input was read")
		}
	})
}

func TestLongOutputArrivesWhole(t *testing.T) {
	var want strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&want, "%-79d\n", i)
	}
	everyWay(t, func(t *testing.T, _ *site, c client.Client) {
		if got := run(t, c, "", "lines", "50000"); got != (result{Out: want.String()}) {
			t.Errorf("exit %d with %d bytes, want 0 with %d", got.Code, len(got.Out), want.Len())
		}
	})
}

func TestScript(t *testing.T) {
	const ab = "[\"a\"]\n[\"b\"]\n"
	tests := map[string]struct {
		script string
		want   result
	}{
		"empty":                 {"", result{}},
		"comments, no end":      {"# note\n\n\techo a # why\necho b", result{Out: ab}},
		"BOM and CRLF":          {"\ufeffecho a\r\necho b\r\n", result{Out: ab}},
		"UTF-16":                {"\xff\xfee\x00c\x00h\x00o\x00\r\x00\n\x00", result{Out: "[]\n"}},
		"failure is kept":       {"echo a\nfail\necho b\n", result{3, ab, "it failed\n"}},
		"exit":                  {"fail\nexit\necho a\n", result{3, "", "it failed\n"}},
		"commands get no input": {"echo a\ncat\necho b\n", result{Out: ab}},
		"bad quote":             {"echo a\necho 'x\necho b\n", result{2, ab, "lanai: line 2: a ' quote is not closed\n"}},
		"long line":             {"\necho " + strings.Repeat("x", wire.MaxCommand), result{1, "", "lanai: line 2 is longer than 4 MiB\n"}},
	}
	everyWay(t, func(t *testing.T, _ *site, c client.Client) {
		for name, test := range tests {
			if diff := cmp.Diff(test.want, run(t, c, test.script)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		}
	})
}

// "canceljob 12" must not run when "canceljob 1234" was being sent.
func TestScriptNeverRunsACutLine(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site, c client.Client) {
		stdin, feed := io.Pipe()
		out := &transcript{}
		done := make(chan error)
		go func() {
			_, err := c.Run(t.Context(), nil, client.Stdio{In: stdin, Out: out, Err: out})
			done <- err
		}()
		_, err := io.WriteString(feed, "echo a\nmark")
		must(t, err)
		out.expect(t, `["a"]`)
		feed.CloseWithError(errors.New("disk fault"))
		wantError(t, receive(t, done), "disk fault")
		roleOf(t, c)
		s.stop()
		if s.tree.marks.Load() != 0 {
			t.Error("the cut line ran")
		}
	})
}

func TestLeavingCancelsTheCommand(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site, c client.Client) {
		ctx, cancel := context.WithCancel(t.Context())
		done := background(ctx, c, nil, "wait")
		receive(t, s.tree.started)
		cancel()
		receive(t, s.tree.stopped)
		if got := receive(t, done); got.Code != admin.ExitInterrupted || got.Err != "" {
			t.Errorf("got %+v, want a quiet exit %d", got, admin.ExitInterrupted)
		}
	})
}

func TestStoppingTellsCallers(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site, c client.Client) {
		done := background(t.Context(), c, nil, "wait")
		receive(t, s.tree.started)
		s.stop()
		if diff := cmp.Diff(result{1, "waiting\n", "lanai: the scheduler is stopping\n"}, receive(t, done)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestLostConnectionIsAnError(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site, c client.Client) {
		done := background(t.Context(), c, nil, "wait")
		receive(t, s.tree.started)
		must(t, s.Close())
		if got := receive(t, done); got.Code == 0 || got.Err == "" {
			t.Errorf("got %+v, want a failure with a message", got)
		}
	})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestClientReportsItsOwnStreamsFailing(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *site, c client.Client) {
		_, err := c.Run(t.Context(), []string{"whoami"}, client.Stdio{Out: fullDisk{}, Err: io.Discard})
		wantError(t, err, "disk full")
		_, err = try(t.Context(), c, iotest.ErrReader(errors.New("bad sector")), "cat")
		wantError(t, err, "bad sector")
		_, err = try(t.Context(), c, nil, "echo", strings.Repeat("x", wire.MaxCommand))
		wantError(t, err, "iB")
	})
}

func BenchmarkCommand(b *testing.B) {
	s := newSite(b)
	for way, c := range map[string]client.Client{"socket": s.local(), "ssh": s.remote(s.admin)} {
		for _, lines := range []string{"1", "50000"} {
			b.Run(way+"/lines="+lines, func(b *testing.B) {
				for b.Loop() {
					_, err := c.Run(b.Context(), []string{"lines", lines}, client.Stdio{Out: io.Discard, Err: io.Discard})
					must(b, err)
				}
			})
		}
	}
}
