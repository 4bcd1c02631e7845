package top

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"lanai/sched"
	"lanai/sched/units"
)

var gpuMarks = map[GPUMark]string{
	Working: accent.Render("#"), Idle: caution.Render("o"), Free: ".", Reserved: "r", Sick: bad.Render("X"), Barred: bad.Render("-"),
}

const (
	longestName = 20
	mostMarks   = 16 // of GPUs on one card
	cardBar     = 10
	cardGap     = 2
)

func cardLegend() string {
	return fmt.Sprintf("GPUs: %s busy  %s held idle  %s free  %s reserved  %s sick  %s unavailable",
		gpuMarks[Working], gpuMarks[Idle], gpuMarks[Free], gpuMarks[Reserved], gpuMarks[Sick], gpuMarks[Barred])
}

// A card shows one node: its name, a bar of its cores, and a mark for each GPU.
// The fields are widths; a small card has no count and no model.
type card struct{ name, count, gpus, model int }

func fullCard(nodes []Node) card {
	var c card
	for i := range nodes {
		n := &nodes[i]
		c.name, c.count = max(c.name, min(len(n.Name), longestName)), max(c.count, len(Count{n.Cores.Total, n.Cores.Total}.String()))
		c.gpus, c.model = max(c.gpus, min(len(n.GPUs), mostMarks)), max(c.model, min(len(n.Model), longestName))
	}
	return c
}

func (c card) draw(n *Node) string {
	name, cores := left(units.Printable(n.Name), c.name), bar(n.Cores, cardBar, good)
	if n.State != sched.NodeUp {
		name, cores = bad.Render(name), faint.Render("[")+bad.Render(left(units.Printable(string(n.State)), cardBar))+faint.Render("]")
	}
	parts := []string{name, cores}
	if c.count > 0 {
		parts = append(parts, fmt.Sprintf("%*s", c.count, n.Cores))
	}
	if c.gpus > 0 {
		var marks strings.Builder
		for _, g := range n.GPUs {
			marks.WriteString(gpuMarks[g])
		}
		parts = append(parts, left(marks.String(), c.gpus))
	}
	if c.model > 0 {
		parts = append(parts, faint.Render(left(units.Printable(n.Model), c.model)))
	}
	return strings.Join(parts, " ")
}

// rows returns how many lines so many cards take.
func (c card) rows(nodes, width int) int {
	return ceilDiv(nodes, max((width+cardGap)/(lipgloss.Width(c.draw(&Node{}))+cardGap), 1))
}

// columns lays cards out downwards, as ls does.
func (c card) columns(nodes []Node, width int) []string {
	lines := make([]string, c.rows(len(nodes), width))
	for i := range nodes {
		lines[i%len(lines)] += c.draw(&nodes[i]) + strings.Repeat(" ", cardGap)
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

// nodeMap draws all nodes, in as much detail as fits in height lines.
func nodeMap(nodes []Node, width, height int) []string {
	full := fullCard(nodes)
	for _, c := range []card{full, {name: full.name, gpus: full.gpus}} {
		if c.rows(len(nodes), width) < height {
			legend := ""
			if c.gpus > 0 {
				legend = cardLegend()
			}
			return append([]string{spread(bold.Render("NODES"), legend, width)}, c.columns(nodes, width)...)
		}
	}
	gpuNodes := slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return len(n.GPUs) == 0 })
	cores, gpus := grid{"CORES", "node out", coreCell}, grid{"GPUS", "GPU or node out", gpuCell}
	if len(gpuNodes) == 0 || height < 4 {
		return cores.draw(nodes, full.name, width, height)
	}
	gpuRows := min(max((height-2)*len(gpuNodes)/(len(nodes)+len(gpuNodes)), 1), height-3)
	below := gpus.draw(gpuNodes, full.name, width, gpuRows+1)
	return append(cores.draw(nodes, full.name, width, height-len(below)), below...)
}

// A grid gives each node, or each run of nodes, one character.
type grid struct {
	title, fault string
	measure      func(*Node) (c Count, faulty bool)
}

func coreCell(n *Node) (Count, bool) { return n.Cores, n.State != sched.NodeUp }

func gpuCell(n *Node) (c Count, faulty bool) {
	for _, g := range n.GPUs {
		if g != Free {
			c.Held++
		}
		c.Total, faulty = c.Total+1, faulty || g == Sick || g == Barred && n.Trouble != ""
	}
	return c, faulty
}

// fillMarks runs from empty, through tenths, to full.
var fillMarks = func() (marks []string) {
	for _, mark := range "123456789#" {
		marks = append(marks, good.Render(string(mark)))
	}
	return append([]string{"."}, marks...)
}()

func (g grid) draw(nodes []Node, nameWidth, width, height int) []string {
	const block = 10
	nameWidth = min(nameWidth, width/4)
	perRow := max((width-nameWidth)/(block+1), 1) * block
	perCell := max(ceilDiv(len(nodes), perRow*max(height-1, 1)), 1)
	title := bold.Render(g.title) + " by node"
	if perCell > 1 {
		title = fmt.Sprintf("%s by %d nodes", bold.Render(g.title), perCell)
	}
	legend := fmt.Sprintf(". free  %s tenths  %s full  %s %s", good.Render("1-9"), good.Render("#"), gpuMarks[Sick], g.fault)
	lines := []string{spread(title, legend, width)}
	for row := range slices.Chunk(nodes, perRow*perCell) {
		var line strings.Builder
		line.WriteString(left(units.Printable(row[0].Name), nameWidth))
		for cells := range slices.Chunk(row, block*perCell) {
			line.WriteByte(' ')
			for cell := range slices.Chunk(cells, perCell) {
				line.WriteString(g.mark(cell))
			}
		}
		lines = append(lines, line.String())
	}
	return lines
}

func (g grid) mark(nodes []Node) string {
	var sum Count
	for i := range nodes {
		c, faulty := g.measure(&nodes[i])
		if faulty {
			return gpuMarks[Sick]
		}
		sum = Count{sum.Held + c.Held, sum.Total + c.Total}
	}
	return fillMarks[scale(sum, len(fillMarks)-1)]
}

// troubles says what is wrong with nodes, in at most height lines.
func troubles(nodes []Node, width, height int) (lines []string) {
	more := 0
	for i := range nodes {
		switch n := &nodes[i]; {
		case n.Trouble == "":
		case len(lines) < height:
			lines = append(lines, bad.Render("! ")+units.Printable(n.Name+": "+n.Trouble))
		default:
			more++
		}
	}
	return withMore(lines, more, width)
}

// nodeList gives each node a line of its own.
func nodeList(all, shown []Node, width int) []string {
	c := fullCard(all)
	lines := []string{spread(bold.Render("NODES"), cardLegend(), width)}
	for i := range shown {
		lines = append(lines, c.draw(&shown[i])+" "+caution.Render(units.Printable(shown[i].Trouble)))
	}
	return lines
}
