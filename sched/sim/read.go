package sim

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lanai/sched"
)

// format reads the lines of one kind of trace.
type format interface {
	name() string
	// begin is called before the lines of each file.
	begin()
	read(line string, at place) error
	// end completes the jobs and, unless they were given, the nodes.
	end() error
}

// Read reads one trace from files and folders of files, gzipped or not, and tells
// their format from what they hold. Without nodes, the cluster comes from the trace.
func Read(paths []string, nodes []*sched.Node) (*Trace, error) {
	r := newReader(nodes)
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, name := range files {
			if err := r.readFile(name); err != nil {
				return nil, err
			}
		}
	}
	return r.trace(strings.Join(paths, ", "))
}

// filesAt lists a folder's visible files by name, or gives a file's own path.
func filesAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, e := range entries {
		if !e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			files = append(files, filepath.Join(path, e.Name()))
		}
	}
	return files, err
}

type reader struct {
	collector
	format format
}

func newReader(nodes []*sched.Node) *reader {
	return &reader{collector: collector{Trace: Trace{Nodes: nodes}, seen: map[string]place{}}}
}

func (r *reader) readFile(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return r.read(name, f)
}

// maxTitleLines is how many lines of text may stand above a trace.
const maxTitleLines = 20

func (r *reader) read(name string, in io.Reader) error {
	begun := false
	var titles []title
	err := eachLine(name, in, func(line string, at place) error {
		if !begun {
			f := r.formatOf(line)
			if f == nil {
				if !isCSVFiller(line) {
					titles = append(titles, title{line, at})
				}
				if len(titles) > maxTitleLines {
					return errNoFormat
				}
				return nil
			}
			if r.format == nil {
				r.format = f
			} else if f.name() != r.format.name() {
				return fmt.Errorf("this file is %s and those before it are %s: replay one format at a time", f.name(), r.format.name())
			}
			begun = true
			r.format.begin()
		}
		return r.format.read(line, at)
	})
	if !begun && len(titles) > 0 && (err == nil || errors.Is(err, errNoFormat)) {
		return whyNoFormat(titles)
	}
	for _, t := range titles {
		r.leaveOut("a title", t.at)
	}
	return err
}

// title is a line above the first that shows a file's format.
type title struct {
	text string
	at   place
}

var errNoFormat = errors.New("begins neither an SWF log, a Torque accounting log nor a CSV with a header row")

// whyNoFormat blames the first line that may have been meant as a header, or else the very first.
func whyNoFormat(titles []title) error {
	for _, t := range titles {
		if strings.ContainsAny(t.text, separators) {
			return fmt.Errorf("%s: the first row must name the columns, with at least submit, run, and gpus or cores, but it is %.80q", t.at, t.text)
		}
	}
	return fmt.Errorf("%s: %.40q %w", titles[0].at, titles[0].text, errNoFormat)
}

var (
	accountingStart = regexp.MustCompile(`^\d\d/\d\d/\d{4} [\d:.]+;\w;`)
	swfStart        = regexp.MustCompile(`^(;|\d+\s+-?[\d.]+\s+-?\d)`)
)

// formatOf tells a file's format from one of its first lines, or gives nil if that says nothing.
func (r *reader) formatOf(line string) format {
	switch {
	case isCSVFiller(line):
	case accountingStart.MatchString(line):
		return newTorqueLog(&r.collector)
	case swfStart.MatchString(line):
		return &swf{collector: &r.collector}
	case isHeader(line):
		return newTable(&r.collector)
	}
	return nil
}

func (r *reader) trace(name string) (*Trace, error) {
	if r.format != nil {
		r.Format = r.format.name()
		if err := r.format.end(); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(r.Jobs) > 0 {
		return r.finish(), nil
	}
	var why strings.Builder
	for _, l := range r.LeftOut {
		fmt.Fprintf(&why, "; %d left out, first at %s: %s", l.Count, l.First, l.Why)
	}
	return nil, fmt.Errorf("%s holds no job to replay%s", name, why.String())
}

// eachLine calls visit with each line that is not blank, and adds the place to its errors.
func eachLine(name string, in io.Reader, visit func(line string, at place) error) error {
	buffered := bufio.NewReader(in)
	in = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		in = unzipped
	}
	limited := &io.LimitedReader{R: in, N: MaxFileBytes + 1}
	lines := bufio.NewScanner(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	lines.Split(scanLines())
	lines.Buffer(make([]byte, 64<<10), MaxLineBytes)
	at := place{name, 1}
	// After a failed read the scanner still gives the half line that it holds.
	for ; lines.Scan() && lines.Err() == nil && limited.N > 0; at.line++ {
		line := strings.Trim(lines.Text(), " \r")
		if strings.TrimSpace(line) == "" {
			continue
		}
		if err := visit(line, at); err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
	}
	switch err := lines.Err(); {
	case limited.N == 0:
		return fmt.Errorf("%s is larger than %s", name, sched.Bytes(MaxFileBytes))
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s: the line is longer than %s", at, sched.Bytes(MaxLineBytes))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s: the file is cut short", name)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// scanLines is bufio.ScanLines, but a file with no line feed at all is split at
// its carriage returns. Elsewhere those may be part of what a user wrote.
func scanLines() bufio.SplitFunc {
	fed, onlyReturns := false, false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !fed && !onlyReturns {
			fed = bytes.IndexByte(data, '\n') >= 0
			onlyReturns = !fed && (atEOF || len(data) >= MaxLineBytes)
		}
		if onlyReturns {
			if i := bytes.IndexByte(data, '\r'); i >= 0 {
				return i + 1, data[:i], nil
			}
		}
		return bufio.ScanLines(data, atEOF)
	}
}
