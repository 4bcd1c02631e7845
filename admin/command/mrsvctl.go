package command

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
)

var mrsvctlSpec = &spec{
	name:     "mrsvctl",
	operands: "[RESERVATION...]",
	summary:  "Make, list or remove reservations, in Moab's words",
	details: `-c needs -h or -t. A task is a whole node unless -R gives its size; with -h, each host takes one.
An ACL has USER, GROUP, ACCT, CLASS or QOS, as in USER==ann,CLASS==gpu, and DURATION<=1:00:00.
Times and hosts are written as for setres. Anyone may use -q and -l.`,
	examples: []string{"mrsvctl -c -a USER==alice -s +1:00:00 -d 4:00:00 -h 'n[001-004]'", "mrsvctl -r alice.0"},
	role:     admin.Operator, reads: []string{"query", "list"}, maxOperands: many,
	complete: reservationNames,
	define: func(flags *pflag.FlagSet) action {
		var m moabReservation
		flags.BoolP("create", "c", false, "as setres")
		flags.BoolP("release", "r", false, "as releaseres")
		flags.BoolP("query", "q", false, "as showres -v, without the jobs")
		flags.BoolP("list", "l", false, "the same")
		flags.StringArrayVarP(&m.entries, "acl", "a", nil, "admit those in `ACL`")
		flags.StringVarP(&m.hosts, "hosts", "h", "", "reserve `HOSTS`")
		flags.StringVarP(&m.tasks, "tasks", "t", "", "reserve `N` tasks, or ALL")
		flags.StringVarP(&m.task, "resources", "R", "", "a task's `SIZE`, as 'PROCS=2;MEM=4096'")
		flags.StringVarP(&m.name, "name", "n", "", "its `NAME`")
		flags.StringVarP(&m.start, "start", "s", "", "begin at `TIME`; by default now")
		flags.StringVarP(&m.end, "end", "e", "", "end at `TIME`; by default never")
		flags.StringVarP(&m.duration, "duration", "d", "", "last for `DURATION`")
		flags.StringArrayVarP(&m.features, "feature", "f", nil, "only nodes with `FEATURE`")
		flags.StringVarP(&m.partition, "partition", "p", "", "only nodes in `PARTITION`")
		flags.StringVarP(&m.flags, "flags", "F", "", "`BYNAME` admits only jobs that ask for the reservation")
		flags.BoolVarP(&m.exclusive, "exclusive", "E", false, "fail if a job or another reservation is in the way")
		flags.StringP("description", "D", "", "accepted as in Moab; the `TEXT` is not kept")
		return func(r *request, operands []string) (result, error) {
			what, err := oneOf(flags, "create", "release", "query", "list")
			if err != nil {
				return nil, err
			}
			switch {
			case what == "query" || what == "list":
				return r.listReservations(operands)
			case what == "release" && len(operands) > 0:
				return r.releaseReservations(operands)
			case what != "create" || len(operands) > 0:
				return nil, usagef("use -c with -h or -t, -r with a name, or -q")
			}
			_, err = oneOf(flags, "end", "duration")
			if err = cmp.Or(err, noneBlank(flags), m.readACL()); err != nil {
				return nil, err
			}
			where, err := m.readPlace()
			if err != nil {
				return nil, err
			}
			// lanai always reserves a node whatever its state, and whatever else is on it.
			m.flags = strings.Join(slices.DeleteFunc(splitNames([]string{strings.ToUpper(m.flags)}), func(flag string) bool {
				return flag == "IGNSTATE" || flag == "IGNJOBRSV" || flag == "IGNRSV"
			}), ",")
			return r.reserve(m.reserveOptions, []string{where})
		}
	},
}

// moabReservation adds to the options of setres those that mrsvctl spells in its own way.
type moabReservation struct {
	reserveOptions
	entries      []string // of the access list
	hosts, tasks string
}

var aclEntry = regexp.MustCompile(`^(\w+)(==?|<=)([^=].*)$`)

func (m *moabReservation) readACL() error {
	lists := map[string]*[]string{"USER": &m.acl.Users, "GROUP": &m.acl.Groups, "ACCT": &m.acl.Accounts, "CLASS": &m.acl.Queues, "QOS": &m.acl.QOS}
	for _, entry := range m.entries {
		for item := range strings.SplitSeq(entry, ",") {
			match := aclEntry.FindStringSubmatch(strings.TrimSpace(item))
			switch {
			case match != nil && match[2] == "<=" && strings.EqualFold(match[1], "DURATION"):
				m.maxWalltime = match[3]
			case match != nil && match[2] != "<=" && lists[strings.ToUpper(match[1])] != nil:
				list := lists[strings.ToUpper(match[1])]
				*list = append(*list, match[3])
			default:
				return usagef("%.80q is not like USER==ann, with USER, GROUP, ACCT, CLASS or QOS, or DURATION<=1:00:00", item)
			}
		}
	}
	return nil
}

// readPlace turns -h and -t into the operand of setres, and its count of nodes.
func (m *moabReservation) readPlace() (string, error) {
	hosts := cmp.Or(strings.TrimPrefix(strings.TrimPrefix(m.hosts, "r:"), "R:"), everything)
	count, err := strconv.ParseUint(m.tasks, 10, 31)
	switch {
	case m.tasks == "" && hosts == everything && m.hosts != everything:
		return "", usagef("-c needs hosts, with -h, or a number of tasks, with -t")
	case m.tasks == "" || strings.EqualFold(m.tasks, everything):
		return hosts, nil
	case err != nil || count == 0:
		return "", usagef("-t takes a count of at least 1 or ALL, not %.80q", m.tasks)
	case m.task != "" && hosts == everything:
		return "TASKS==" + m.tasks, nil
	}
	m.count = uint32(count)
	return hosts, nil
}

// listReservations is showres -v without the rows of jobs.
func (r *request) listReservations(names []string) (result, error) {
	if slices.Contains(names, everything) {
		names = nil
	}
	rows, err := r.selectReservations(names)
	if len(rows) == 0 && err != nil {
		return nil, err
	}
	return &reservationList{Reservations: slices.DeleteFunc(rows, func(b *reservationRow) bool { return b.Reservation == nil }), verbose: true}, err
}
