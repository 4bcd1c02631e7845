package top

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/report"
)

// cluster has GPUs on every third node, and one sick, on the first.
func cluster(nodes, jobs int, text string) *Frame {
	f := &Frame{Server: text, Mode: Scheduling, Clock: "12:00:00", Cores: Count{3, 4}, GPUs: Count{1, 2}}
	for i := range nodes {
		n := Node{Name: fmt.Sprintf("%s%04d", text, i), Cores: Count{int64(i % 9), 8}}
		if i%3 == 0 {
			n.Model, n.GPUs = text, []GPUMark{Working, Idle, Free, Free}
		}
		if i == 0 {
			n.GPUs[3], n.Trouble = Sick, "GPU 3 is sick: "+text
		}
		f.Nodes = append(f.Nodes, n)
	}
	for i := range jobs {
		j := Job{ID: fmt.Sprint(i + 1), Name: text, User: text, Queue: text, Cores: int64(i + 1), Walltime: sched.Hour,
			Reason: sched.Reason{Cause: sched.AtLimit, Text: text}, Where: sched.Placement{{Node: text}}}
		f.Waiting, f.Running = append(f.Waiting, j), append(f.Running, j)
		f.Shares = append(f.Shares, Share{Credential: sched.Credential{Kind: sched.User, Name: text}, Percent: 100, Target: 100, Verdict: report.OverTarget})
	}
	return f
}

func TestEveryScreenFitsAndKeepsTextAsText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"n", "\x1b]0;owned\a\x1b[5m\r\n\t\u009b2J\u202e\xff", "計算ノード", strings.Repeat("long", 50)}
	for range 300 {
		text := texts[random.IntN(len(texts))]
		s := &screen{Frame: cluster([]int{0, 1, 12, 60, 700}[random.IntN(5)], random.IntN(3)*20, text), tab: tab(random.IntN(len(tabNames))), offset: random.IntN(90) - 9}
		s.Notices = []string{text}[:random.IntN(2)]
		s.resize(admin.Size{Width: 1 + random.IntN(170), Height: 1 + random.IntN(60)})
		drawn := s.draw()
		lines := strings.Split(ansi.Strip(drawn), "\n")
		if len(lines) != s.height || strings.Contains(drawn, "\x1b]") || strings.Contains(drawn, "\x1b[5m") {
			t.Fatalf("%s at %dx%d: %q", tabNames[s.tab], s.width, s.height, drawn)
		}
		for _, line := range lines {
			if lipgloss.Width(line) > s.width || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Fatalf("%s at %dx%d: %q", tabNames[s.tab], s.width, s.height, line)
			}
		}
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(ansi.Strip(text), want) {
			t.Errorf("no %q in:\n%s", want, ansi.Strip(text))
		}
	}
}

func TestAnySizeOfClusterIsReadableAt80By24(t *testing.T) {
	for nodes, want := range map[int]string{12: "n0000 [          ] 0/8 #o.X n", 24: "n0000 [          ] #o.X", 200: "n0000 .123567", 5000: "CORES by 14 nodes"} {
		f := cluster(nodes, 100, "n")
		f.Mode, f.Notices = Stale, []string{"This view is 5m old."}
		contains(t, Still(f, admin.Size{}, false), want, "STALE", "5m old", "! n0000: GPU 3 is sick", "WAITING", "SHARES")
	}
}

func TestTheMapLosesNoFault(t *testing.T) {
	for _, nodes := range []int{100, 601, 5000} {
		f := cluster(nodes, 0, "n")
		f.Nodes[nodes-1].State, f.Nodes[nodes-1].GPUs = sched.NodeDown, nil
		var marks int
		for _, line := range nodeMap(f.Nodes, 80, 9) {
			if line = ansi.Strip(line); strings.HasPrefix(line, "n") {
				marks += strings.Count(line, "X")
			}
		}
		if marks != 2 {
			t.Errorf("%d nodes: %d marks for one node down and one sick GPU", nodes, marks)
		}
	}
}

func TestAnArrayTakesOneRowOfTheOverview(t *testing.T) {
	f := cluster(1, 1000, "n")
	for i := range 999 {
		f.Waiting[i].Cores = 1
	}
	f.Waiting[999].Promise = sched.Time(90 * sched.Minute)
	contains(t, Still(f, admin.Size{}, false), "1 +998", "promised a start within 1h30m")
}

func TestListsScrollAndStopAtTheirEnds(t *testing.T) {
	s := &screen{Frame: cluster(5000, 100, "n")}
	s.resize(admin.Size{})
	for _, step := range [][2]string{
		{"n", "1-20/5000"}, {"up", "1-20/5000"}, {"pgdown", "21-40/5000"}, {"end", "n4999"}, {"down", "4981-5000/5000"},
		{"up", "4980-4999/5000"}, {"tab", "FAULTS"}, {"w", "1-20/100"}, {"s", "STANDING"}, {"tab", "CORES by"}, {"left", "STANDING"},
	} {
		s.press(step[0])
		contains(t, s.draw(), step[1])
	}
}

// A display collects what is written to a terminal.
type display struct {
	mu   sync.Mutex
	text strings.Builder
}

func (d *display) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.text.Write(p)
}

func (d *display) await(t *testing.T, want string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		d.mu.Lock()
		text := d.text.String()
		d.mu.Unlock()
		if strings.Contains(text, want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("never shown %q: %q", want, text)
		}
	}
}

func TestWatchFollowsTheClusterAndRestoresTheTerminal(t *testing.T) {
	for _, key := range []string{"q", "\x03", ""} {
		keys, typing := io.Pipe()
		resized := make(chan admin.Size)
		ctx, cancel := context.WithCancel(t.Context())
		var out display
		var frame atomic.Pointer[Frame]
		frame.Store(cluster(12, 3, "n"))
		done := make(chan error)
		go func() {
			done <- Watch(ctx, &admin.Terminal{Term: "xterm", Size: admin.Size{Width: 80, Height: 24}, Resized: resized, Keys: keys}, &out, time.Millisecond, frame.Load)
		}()
		out.await(t, "WAITING")
		paused := *frame.Load()
		paused.Mode = Paused
		frame.Store(&paused)
		out.await(t, "PAUSED")
		resized <- admin.Size{Width: 1 << 30, Height: 1 << 30}
		out.await(t, strings.Repeat("|", 30))
		if key == "" {
			cancel()
		} else if _, err := io.WriteString(typing, key); err != nil {
			t.Fatal(err)
		}
		if err := <-done; err != nil {
			t.Errorf("leaving by %q: %v", key, err)
		}
		out.await(t, ansi.ResetModeAltScreenSaveCursor)
		cancel()
		close(resized)
		typing.Close()
	}
}

func BenchmarkOverview(b *testing.B) {
	s := &screen{Frame: cluster(5000, 100_000, "n")}
	s.resize(admin.Size{})
	for b.Loop() {
		s.draw()
	}
}
