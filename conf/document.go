package conf

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lanai/sched/units"
)

// entry is a table or a value as it was written, with its order and its line.
type entry struct {
	name    string
	key     string // dotted, from the top of the file
	line    int
	kind    unstable.Kind
	text    string   // of a single value
	items   []*entry // of a table or an array
	byName  map[string]*entry
	defined bool // by a header or a value of its own
}

// maxDepth is well above the deepest key, queue.NAME.per_user.max_jobs.soft.
const maxDepth = 16

func newTable(key string, line int) *entry {
	return &entry{key: key, line: line, kind: unstable.Table, byName: map[string]*entry{}}
}

func (e *entry) isTable() bool { return e.kind == unstable.Table }

// find returns the entry at a path below e, or nil.
func (e *entry) find(path ...string) *entry {
	for _, name := range path {
		if e = e.byName[name]; e == nil {
			return nil
		}
	}
	return e
}

// child returns the entry of that name, adding an empty table if there is none.
func (e *entry) child(name string, line int) *entry {
	c := e.byName[name]
	if c == nil {
		c = newTable(strings.TrimPrefix(e.key+"."+Key(name), "."), line)
		c.name = name
		e.byName[name] = c
		e.items = append(e.items, c)
	}
	return c
}

// String writes the entry's value as TOML.
func (e *entry) String() string {
	parts := make([]string, len(e.items))
	for i, item := range e.items {
		if parts[i] = item.String(); e.isTable() {
			parts[i] = Key(item.name) + " = " + parts[i]
		}
	}
	switch e.kind {
	case unstable.String:
		return Quote(e.text)
	case unstable.Array:
		return "[" + strings.Join(parts, ", ") + "]"
	case unstable.Table:
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return e.text
}

// Text turns a file's bytes into UTF-8 without a byte-order mark.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), data)
	return text, err
}

func parseDocument(data []byte) (*entry, *Fault) {
	if len(data) > MaxSize {
		return nil, &Fault{Problem: fmt.Sprintf("the configuration is larger than %d MB", MaxSize>>20)}
	}
	data, err := Text(data)
	if err != nil {
		return nil, &Fault{Problem: err.Error()}
	}
	// go-toml's parser is used and not its decoder, which would lose the order of
	// the keys and their lines, and takes quadratic time over many sections.
	r := documentReader{line: 1}
	r.parser.Reset(data)
	root := newTable("", 0)
	for table := root; r.fault == nil && r.parser.NextExpression(); {
		switch node := r.parser.Expression(); node.Kind {
		case unstable.KeyValue:
			r.fill(r.define(table, node, 0), node.Value(), 0)
		case unstable.ArrayTable:
			key := r.define(root, node, 0).key
			return nil, &Fault{Line: r.line, Key: key, Problem: "write a section's name in single brackets"}
		default:
			table = r.define(root, node, 0)
		}
	}
	if syntax := (*unstable.ParserError)(nil); errors.As(r.parser.Error(), &syntax) {
		return nil, syntaxFault(data, int(r.parser.Range(syntax.Highlight).Offset), syntax.Message)
	}
	return root, r.fault
}

var (
	unquotedName = regexp.MustCompile(`^\[\w+\.[^"']*[*?@,\[]`)
	mauiLine     = regexp.MustCompile(`^[A-Z][A-Z\d]+(\[|\s+[^=\s])`)
)

// syntaxFault adds the likely remedy to what the parser says of the byte at offset.
func syntaxFault(data []byte, offset int, message string) *Fault {
	fault := &Fault{Line: 1 + bytes.Count(data[:offset], []byte("\n")), Problem: message}
	line, _, _ := strings.Cut(string(data[bytes.LastIndexByte(data[:offset], '\n')+1:]), "\n")
	line, _, _ = strings.Cut(strings.TrimSpace(line), "#")
	key, value, _ := strings.Cut(line, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	switch {
	case strings.ContainsAny(line, "“”‘’"):
		fault.Problem = "use straight quotes, not curly ones"
	case strings.Contains(line, "\u00a0"):
		fault.Problem = "the line has a non-breaking space; use a plain one"
	case mauiLine.MatchString(line):
		fault.Problem = "expected key = value; if this is a maui.cfg, convert it with lanai import"
	case unquotedName.MatchString(line):
		fault.Problem = `put the name in quotes, as in [user."*"] or [node."n[01-16]"]`
	case bareKey.MatchString(key) && value != "" && !strings.ContainsAny(value, `"'[{`):
		fault.Key = key
		fault.Problem = fmt.Sprintf("%.80q is not a number, true or false; put text in quotes", value)
	}
	fault.Problem = units.Printable(fault.Problem)
	return fault
}

// documentReader turns TOML into entries.
type documentReader struct {
	parser       unstable.Parser
	line, offset int // of the last key
	fault        *Fault
}

func (r *documentReader) tooDeep(depth int) bool {
	if depth > maxDepth {
		r.fault = &Fault{Line: r.line, Problem: fmt.Sprintf("nested more than %d deep", maxDepth)}
	}
	return r.fault != nil
}

// define follows the dotted key of node from table, to an entry that must be new.
func (r *documentReader) define(table *entry, node *unstable.Node, depth int) *entry {
	for keys := node.Key(); keys.Next() && !r.tooDeep(depth); depth++ {
		offset := int(keys.Node().Raw.Offset)
		r.line += bytes.Count(r.parser.Data()[r.offset:offset], []byte("\n"))
		r.offset = offset
		table = table.child(string(keys.Node().Data), r.line)
		taken := !table.isTable()
		if keys.IsLast() {
			taken = table.defined || node.Kind == unstable.KeyValue && len(table.items) > 0
			table.defined = true
		}
		if taken {
			r.fault = &Fault{Line: r.line, Key: table.key, Problem: fmt.Sprintf("it is on line %d already; write it once", table.line)}
		}
	}
	return table
}

func (r *documentReader) fill(e *entry, value *unstable.Node, depth int) {
	if value.Kind != unstable.InlineTable {
		e.kind, e.text = value.Kind, string(value.Data)
	}
	for children := value.Children(); children.Next() && !r.tooDeep(depth); {
		if child := children.Node(); e.isTable() {
			r.fill(r.define(e, child, depth), child.Value(), depth+1)
		} else {
			e.items = append(e.items, newTable(e.key, e.line))
			r.fill(e.items[len(e.items)-1], child, depth+1)
		}
	}
}
