package top

import (
	"context"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"lanai/admin"
)

// Watch shows what look returns, afresh at each interval, until the caller quits or ctx ends.
func Watch(ctx context.Context, terminal *admin.Terminal, out io.Writer, interval time.Duration, look func() *Frame) error {
	m := &model{screen: screen{Frame: look()}, interval: interval, look: look}
	m.resize(terminal.Size)
	profile := colorprofile.ANSI
	if terminal.NoColor {
		profile = colorprofile.Ascii
	}
	const framesPerSecond = 20
	program := tea.NewProgram(m,
		tea.WithInput(terminal.Keys), tea.WithOutput(out), tea.WithWindowSize(m.width, m.height),
		tea.WithEnvironment([]string{"TERM=" + terminal.Term}), tea.WithColorProfile(profile),
		tea.WithFPS(framesPerSecond), tea.WithoutSignalHandler())

	// Quit, unlike cancelling the program's context, draws the last frame and restores the terminal in order.
	defer context.AfterFunc(ctx, program.Quit)()
	go func() {
		for size := range terminal.Resized {
			var bounded screen
			bounded.resize(size)
			program.Send(tea.WindowSizeMsg{Width: bounded.width, Height: bounded.height})
		}
	}()
	_, err := program.Run()
	return err
}

type model struct {
	screen
	interval time.Duration
	look     func() *Frame
}

func (m *model) Init() tea.Cmd {
	return tea.Tick(m.interval, func(time.Time) tea.Msg { return m.look() })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case *Frame:
		m.Frame = msg
		return m, m.Init()
	case tea.WindowSizeMsg:
		m.resize(admin.Size{Width: msg.Width, Height: msg.Height})
	case tea.KeyPressMsg:
		if key := msg.String(); slices.Contains([]string{"q", "Q", "esc", "ctrl+c", "ctrl+d"}, key) {
			return m, tea.Quit
		}
		m.press(msg.String())
	}
	return m, nil
}

func (m *model) View() tea.View {
	return tea.View{Content: m.draw(), AltScreen: true, DisableBracketedPasteMode: true}
}

func (s *screen) press(key string) {
	from, _ := s.inSight()
	show := func(t int) { s.tab, s.offset = tab((t+len(tabNames))%len(tabNames)), 0 }
	switch key {
	case "down", "j":
		s.offset = from + 1
	case "up", "k":
		s.offset = from - 1
	case "pgdown", "space":
		s.offset = from + s.pageSize()
	case "pgup", "b":
		s.offset = from - s.pageSize()
	case "home", "g":
		s.offset = 0
	case "end", "G":
		s.offset = s.rows()
	case "tab", "right":
		show(int(s.tab) + 1)
	case "shift+tab", "left":
		show(int(s.tab) - 1)
	default:
		if t := slices.IndexFunc(tabNames, func(name string) bool { return name[:1] == key }); t >= 0 {
			show(t)
		}
	}
}
