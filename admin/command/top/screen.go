package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/units"
)

// A tab is one of the screens. All but the overview are lists that scroll.
type tab int

const (
	overviewTab tab = iota
	nodesTab
	faultsTab
	waitingTab
	runningTab
	sharesTab
)

var tabNames = []string{"all", "nodes", "faults", "waiting", "running", "shares"}

// The size is bounded, since the caller reports it and the scheduler's memory pays for it.
const mostWidth, mostHeight = 500, 200

// screen is a frame, and which part of it is in sight.
type screen struct {
	*Frame
	width, height int
	tab           tab
	offset        int // the first row of a list that is shown
}

func (s *screen) resize(size admin.Size) {
	s.width, s.height = min(cmp.Or(max(size.Width, 0), 80), mostWidth), min(cmp.Or(max(size.Height, 0), 24), mostHeight)
}

// Still draws the overview once. The zero size is 80 by 24.
func Still(f *Frame, size admin.Size, color bool) string {
	s := &screen{Frame: f}
	s.resize(size)
	text := strings.Join(s.body(s.height), "\n")
	if !color {
		return ansi.Strip(text)
	}
	return text
}

// body draws at most height lines.
func (s *screen) body(height int) []string {
	lines := s.header()
	if s.tab == overviewTab {
		lines = append(lines, s.overview(height-len(lines))...)
	} else {
		lines = append(lines, s.list()...)
	}
	lines = lines[:min(len(lines), height)]
	for i, line := range lines {
		lines[i] = cut(line, s.width)
	}
	return lines
}

func (s *screen) draw() string {
	lines := make([]string, s.height)
	lines[s.height-1] = cut(s.footer(), s.width)
	copy(lines, s.body(max(s.height-1, 1)))
	return strings.Join(lines, "\n")
}

func (s *screen) header() []string {
	mode, noticeStyle := good.Render(string(s.Mode)), caution
	if s.Mode == Stale {
		noticeStyle = bad
	}
	if s.Mode != Scheduling {
		mode = noticeStyle.Reverse(true).Render(" " + strings.ToUpper(string(s.Mode)) + " ")
	}
	jobs := fmt.Sprintf("%d running, %d waiting, %d blocked", len(s.Running), len(s.Waiting)-s.Blocked, s.Blocked)
	lines := []string{spread(mode+"  "+jobs, bold.Render(units.Printable(s.Server))+" "+s.Clock, s.width), s.meters()}
	const noticeLines = 2
	for _, notice := range s.Notices {
		wrapped := strings.Split(ansi.Wrap(units.Printable(notice), s.width, ""), "\n")
		for _, line := range wrapped[:min(len(wrapped), noticeLines)] {
			lines = append(lines, noticeStyle.Render(line))
		}
	}
	return lines
}

func (s *screen) meters() string {
	var up int64
	for i := range s.Nodes {
		if s.Nodes[i].State == sched.NodeUp {
			up++
		}
	}
	draw := func(barWidth int) string {
		meter := func(name string, c Count, style lipgloss.Style) string {
			if barWidth > 0 {
				name += " " + bar(c, barWidth, style)
			}
			return name + " " + c.String() + "  "
		}
		line := meter("Cores", s.Cores, good)
		if s.GPUs.Total > 0 {
			line += meter("GPUs", s.GPUs, accent)
		}
		return line + "Nodes " + Count{up, int64(len(s.Nodes))}.String() + " up"
	}
	const brackets, leastBar, mostBar = 3, 4, 40
	if width := (s.width-lipgloss.Width(draw(0)))/2 - brackets; width >= leastBar {
		return draw(min(width, mostBar))
	}
	return draw(0)
}

// overview gives the map up to half of the height, and the jobs what is left.
func (s *screen) overview(height int) []string {
	const roomy, leastForTable, leastForMap = 30, 4, 7
	var gap []string
	if height >= roomy {
		gap = []string{""}
	}
	forMap := max(height*4/9, min(leastForMap, height-leastForTable-1))
	nodes := slices.Concat(gap, nodeMap(s.Nodes, s.width, forMap), troubles(s.Nodes, s.width, height/10),
		reservationLines(s.Reservations, s.Now, s.width, min(height/10, 4)), gap)
	shares := slices.Concat(gap, shareStrip(s.Shares, s.width, min(height/7, 5)))

	height -= len(nodes) + len(shares)
	forWaiting := height
	if height >= roomy/2 {
		forWaiting = max(height*3/5, height-len(s.Running)-2)
	}
	var jobs []string
	if len(s.Waiting) > 0 {
		jobs = append(waitingTable(folded(s.Waiting, forWaiting-1), s.Now, s.width), gap...)
	}
	if rest := height - len(jobs); rest >= leastForTable && len(s.Running) > 0 {
		jobs = append(jobs, runningTable(s.Running[:min(len(s.Running), rest-1)], s.Now)...)
	}
	return slices.Concat(nodes, jobs, shares)
}

// folded returns the first rows of the queue, with each run of like jobs as one,
// so that a large array does not hide the jobs behind it.
func folded(jobs []Job, most int) (rows []Job) {
	alike := func(a, b *Job) bool {
		return a.User == b.User && a.Queue == b.Queue && a.Cores == b.Cores && a.GPUs == b.GPUs &&
			a.Walltime == b.Walltime && a.Reason == b.Reason && a.Promise == b.Promise && a.Blocked == b.Blocked
	}
	for len(jobs) > 0 && len(rows) < most {
		row, run := jobs[0], 1
		for run < len(jobs) && alike(&row, &jobs[run]) {
			run++
		}
		if run > 1 {
			row.ID += fmt.Sprintf(" +%d", run-1)
		}
		rows, jobs = append(rows, row), jobs[run:]
	}
	return rows
}

func (s *screen) faulty() []Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n Node) bool { return n.Trouble == "" })
}

// rows returns the length of the list that the tab shows.
func (s *screen) rows() int {
	switch s.tab {
	case nodesTab:
		return len(s.Nodes)
	case faultsTab:
		return len(s.faulty())
	case waitingTab:
		return len(s.Waiting)
	case runningTab:
		return len(s.Running)
	case sharesTab:
		return len(s.Shares)
	}
	return 0
}

// pageSize leaves room for the list's heading and the footer.
func (s *screen) pageSize() int { return max(s.height-len(s.header())-2, 1) }

// inSight returns the rows that are shown. The list may have shrunk since the offset was set.
func (s *screen) inSight() (from, to int) {
	rows, page := s.rows(), s.pageSize()
	from = max(min(s.offset, rows-page), 0)
	return from, min(from+page, rows)
}

func (s *screen) list() []string {
	switch from, to := s.inSight(); {
	case to == 0:
		return []string{"", "None."}
	case s.tab == nodesTab:
		return nodeList(s.Nodes, s.Nodes[from:to], s.width)
	case s.tab == faultsTab:
		return append([]string{bold.Render("FAULTS")}, troubles(s.faulty()[from:to], s.width, to)...)
	case s.tab == waitingTab:
		return waitingTable(s.Waiting[from:to], s.Now, s.width)
	case s.tab == runningTab:
		return runningTable(s.Running[from:to], s.Now)
	default:
		return shareTable(s.Shares[from:to])
	}
}

func (s *screen) footer() string {
	item := func(name string, style lipgloss.Style) string {
		return style.Bold(true).Render("["+name[:1]+"]") + style.Render(name[1:])
	}
	items := []string{item("quit", plain)}
	for i, name := range tabNames {
		style := plain
		if tab(i) == s.tab {
			style = selected
		}
		items = append(items, item(name, style))
	}
	var position string
	if from, to := s.inSight(); to-from < s.rows() {
		position = fmt.Sprintf("%d-%d/%d", from+1, to, s.rows())
	}
	return spread(strings.Join(items, " "), position, s.width)
}
