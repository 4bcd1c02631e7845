package sim

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lanai/sched"
)

// table reads a CSV of jobs.
type table struct {
	*collector
	separator string
	header    []string
	columns   []*column // under each name of header; nil where it is ignored

	evidence      map[string]*evidence // by the name of the column, through all files
	asked         []wish               // for each of Jobs
	dates         int                  // how many submit times were dates
	exactWalltime int                  // how many jobs gave none
}

// row is a job as its line gives it.
type row struct {
	Job
	wish
	dated bool
}

// wish is the size of a job, not yet divided among nodes.
type wish struct {
	total sched.Resources
	nodes int64
}

const separators = ",;\t"

// isCSVFiller reports whether a line is a comment, a spreadsheet's empty row or its sep= line.
func isCSVFiller(line string) bool {
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "sep=") || strings.Trim(line, separators+`" `) == ""
}

// column is one thing that a CSV can say of a job.
type column struct {
	name     string
	aliases  []string
	required bool
	set      func(r *row, cell string) error
}

func text(field func(*row) *string) func(*row, string) error {
	return func(r *row, cell string) error {
		*field(r) = cell
		return nil
	}
}

func parsed[T any](parse func(string) (T, error), field func(*row) *T) func(*row, string) error {
	return func(r *row, cell string) (err error) {
		*field(r), err = parse(cell)
		return err
	}
}

func submitIn(perSecond float64) func(*row, string) error {
	return func(r *row, cell string) error {
		var err error
		if _, notNumber := strconv.ParseFloat(cell, 64); notNumber != nil && dateLike.MatchString(cell) {
			r.dated = true
			r.Submitted, err = parseDate(cell)
			return err
		}
		seconds, err := parseSeconds(cell, perSecond)
		r.Submitted = sched.Time(seconds)
		return err
	}
}

// dateLike tells a date, right or wrong, from a number that is written wrongly.
var dateLike = regexp.MustCompile(`.[:/-]|\..*\.|\pL{3}`)

// submitDate is for a column whose name gives no unit.
func submitDate(r *row, cell string) error {
	if _, isNumber := parseNumber(cell); isNumber {
		return errors.New("its unit is unclear: rename the column submit_s, submit_ms or submit_us, or submit_day for a spreadsheet's day numbers")
	}
	return submitIn(1)(r, cell)
}

func memoryIn(unit string) func(*row, string) error {
	return func(r *row, cell string) (err error) {
		if n, bare := parseNumber(cell); bare {
			cell = strconv.FormatFloat(n, 'f', -1, 64) + unit
		}
		r.total.Memory, err = parseMemory(cell)
		return err
	}
}

// The aliases are those of the published conversions of the Helios traces.
var columns = []*column{
	{"job", []string{"job", "job_id", "id"}, false, text(func(r *row) *string { return &r.ID })},
	{"submit", []string{"submit", "submit_s", "arrival_s"}, true, submitIn(1)},
	{"submit", []string{"submit_ms"}, true, submitIn(1e3)},
	{"submit", []string{"submit_us"}, true, submitIn(1e6)},
	{"submit", []string{"submit_day"}, true, parsed(parseDayNumber, func(r *row) *sched.Time { return &r.Submitted })},
	{"submit", []string{"submit_time"}, true, submitDate},
	{"run", []string{"run", "run_s", "runtime", "run_time", "duration", "duration_s", "service_sec"}, true, parsed(parseSpan, func(r *row) *sched.Duration { return &r.Run })},
	{"walltime", []string{"walltime", "walltime_s", "walltime_limit_s"}, false, parsed(parseSpan, func(r *row) *sched.Duration { return &r.Request.Walltime })},
	{"gpus", []string{"gpus", "gpu_count", "num_chips"}, false, parsed(parseCount, func(r *row) *int64 { return &r.total.GPUs })},
	{"cores", []string{"cores", "cpus"}, false, parsed(parseCount, func(r *row) *int64 { return &r.total.Cores })},
	{"memory", []string{"memory", "mem"}, false, memoryIn("")},
	{"memory", []string{"memory_mb"}, false, memoryIn("mb")},
	{"memory", []string{"memory_gb"}, false, memoryIn("gb")},
	{"nodes", []string{"nodes", "num_nodes"}, false, parsed(parseCount, func(r *row) *int64 { return &r.nodes })},
	{"model", []string{"model", "gpu_model", "chip_type"}, false, func(r *row, cell string) error {
		r.Request.Features = []string{cell}
		return nil
	}},
	{"user", []string{"user"}, false, text(func(r *row) *string { return &r.User })},
	{"group", []string{"group", "tenant"}, false, text(func(r *row) *string { return &r.Group })},
	{"account", []string{"account"}, false, text(func(r *row) *string { return &r.Account })},
	{"queue", []string{"queue"}, false, text(func(r *row) *string { return &r.Queue })},
	{"qos", []string{"qos"}, false, text(func(r *row) *string { return &r.QOS })},
}

// fleetsimColumns mark the one schema in which submit_time is known to be in microseconds.
var fleetsimColumns = []string{"tenant", "submit_time", "num_chips", "duration_s"}

func newTable(c *collector) *table { return &table{collector: c, evidence: map[string]*evidence{}} }

func (*table) name() string { return "CSV" }
func (t *table) begin()     { t.header = nil }

func (t *table) read(line string, at place) error {
	if isCSVFiller(line) {
		if line[0] == '#' { // it may be a job whose id begins so
			t.leaveOut("begins with #", at)
		}
		return nil
	}
	if t.header == nil {
		return t.readHeader(line)
	}
	cells, err := t.split(line)
	if err != nil {
		return err
	}
	if totalRow.MatchString(cells[0]) {
		t.leaveOut("a row of totals", at)
		return nil
	}
	for len(cells) > len(t.header) && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	if len(cells) != len(t.header) {
		return fmt.Errorf("the header has %d columns, and this row has %d", len(t.header), len(cells))
	}
	r := row{Job: Job{Job: sched.Job{Rerunnable: true}}}
	for i, c := range t.columns {
		name := t.header[i]
		cell, err := t.withDecimalPoint(c, cells[i])
		if err = cmp.Or(err, setCell(&r, c, cell)); err != nil {
			return fmt.Errorf("%s is %.40q: %w", name, cells[i], err)
		}
		if e := t.evidence[name]; e != nil {
			e.see(name, cell, at)
		}
	}
	return t.addRow(r, at)
}

// totalRow matches the first cell of a row that a spreadsheet has summed.
var totalRow = regexp.MustCompile(`^(?i)(grand |sub)?totals?:?$`)

var decimalComma = regexp.MustCompile(`^\d+,\d+([eE][+-]?\d+)?$`)

// withDecimalPoint rewrites a number from a file with semicolons, which is how
// spreadsheets save where a comma marks the decimals.
func (t *table) withDecimalPoint(c *column, cell string) (string, error) {
	switch {
	case t.separator != ";" || c == nil || !slices.Contains([]string{"submit", "run", "walltime", "memory"}, c.name):
	case mayBeThousands.MatchString(cell):
		return "", errors.New("in a file with semicolons the point or comma may part thousands: write the number without it")
	case decimalComma.MatchString(cell):
		return strings.Replace(cell, ",", ".", 1), nil
	}
	return cell, nil
}

func setCell(r *row, c *column, cell string) error {
	switch {
	case c == nil || cell == "" && !c.required:
		return nil
	case cell == "":
		return errors.New("every job needs one")
	}
	return c.set(r, cell)
}

func (t *table) addRow(r row, at place) error {
	if r.total.GPUs == 0 && r.total.Cores == 0 {
		t.leaveOut("no cores and no GPUs", at)
		return nil
	}
	if t.dates += oneIf(r.dated); t.dates > 0 && t.dates != len(t.Jobs)+1 {
		return errors.New("some submit times are dates and some are numbers: write all in one way")
	}
	if r.ID == "" {
		r.ID = fmt.Sprint(len(t.Jobs) + 1)
	}
	r.Run = max(r.Run, sched.Second)
	if r.Request.Walltime == 0 {
		r.Request.Walltime = r.Run
		t.exactWalltime++
	}
	t.asked = append(t.asked, r.wish)
	return t.add(&r.Job, at)
}

func (t *table) split(line string) ([]string, error) {
	cells := strings.Split(line, t.separator)
	if strings.Contains(line, `"`) {
		r := csv.NewReader(strings.NewReader(line))
		r.Comma, r.TrimLeadingSpace = rune(t.separator[0]), t.separator != "\t"
		var err error
		if cells, err = r.Read(); err != nil {
			return nil, errors.New("a quotation mark is out of place, or a cell runs over several lines")
		}
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells, nil
}

func columnNamed(name string) *column {
	if i := slices.IndexFunc(columns, func(c *column) bool { return slices.Contains(c.aliases, name) }); i >= 0 {
		return columns[i]
	}
	return nil
}

// splitHeader takes the separator and the names of the columns from a line. It
// reports whether they include those that a trace needs.
func (t *table) splitHeader(line string) bool {
	at := strings.IndexAny(line, separators)
	if at < 0 {
		return false
	}
	t.separator = line[at : at+1]
	t.header, _ = t.split(strings.ToLower(line)) // a line that cannot be split names no column
	given := map[string]bool{}
	for i, name := range t.header {
		t.header[i] = strings.Join(strings.Fields(name), "_")
		if c := columnNamed(t.header[i]); c != nil {
			given[c.name] = true
		}
	}
	return given["submit"] && given["run"] && (given["gpus"] || given["cores"])
}

func isHeader(line string) bool { return new(table).splitHeader(line) }

// readHeader reads a line for which isHeader holds.
func (t *table) readHeader(line string) error {
	t.splitHeader(line)
	for len(t.header) > 0 && t.header[len(t.header)-1] == "" {
		t.header = t.header[:len(t.header)-1]
	}
	fleetsim := !slices.ContainsFunc(fleetsimColumns, func(name string) bool { return !slices.Contains(t.header, name) })
	t.columns = make([]*column, len(t.header))
	given := map[string]string{}
	var ignored []string
	for i, name := range t.header {
		if fleetsim && name == "submit_time" {
			name = "submit_us"
			t.note("The header is fleetsim's, so submit_time is read as microseconds.")
		}
		c := columnNamed(name)
		if c == nil {
			ignored = append(ignored, fmt.Sprintf("%.40q", name))
			continue
		}
		if given[c.name] != "" {
			return fmt.Errorf("the columns %s and %s mean the same: keep one", given[c.name], name)
		}
		t.columns[i], given[c.name] = c, name
		if d := doubts[name]; d != nil && t.evidence[name] == nil {
			t.evidence[name] = &evidence{doubt: d}
		}
	}
	if len(ignored) > 0 {
		t.note("Columns that are ignored: %.200s.", strings.Join(ignored, ", "))
	}
	return nil
}

func (t *table) end() error {
	if len(t.Jobs) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(t.evidence)) {
		if err := t.evidence[name].verdict(); err != nil {
			return err
		}
	}
	if slices.MinFunc(t.Jobs, byArrival).Submitted < unixTimes {
		t.Origin = undated
	}
	if t.exactWalltime > 0 {
		t.note("Jobs that give no walltime (%d) ask for exactly their run time, which flatters backfill.", t.exactWalltime)
	}
	if t.Nodes == nil {
		if err := t.inventNodes(); err != nil {
			return err
		}
	}
	largest := largestOf(t.Nodes)
	for i, j := range t.Jobs {
		j.Request.Parts = t.asked[i].parts(largest)
	}
	return nil
}
