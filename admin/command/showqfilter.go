package command

import (
	"strings"

	"lanai/sched"
	"lanai/sched/report"
)

// A queueFilter says which jobs showq lists. An empty field admits all.
type queueFilter struct {
	section, user, partition, queue string
	group, account, qos             string
	gpus                            bool
}

// where adds Moab's conditions, such as user=alice.
func (f *queueFilter) where(conditions []string) error {
	fields := map[string]*string{
		"user": &f.user, "group": &f.group, "acct": &f.account, "account": &f.account,
		"class": &f.queue, "qos": &f.qos, "partition": &f.partition,
	}
	for _, condition := range conditions {
		name, value, _ := strings.Cut(condition, "=")
		switch field := fields[strings.ToLower(name)]; {
		case field == nil || value == "":
			return usagef("-w takes user=, group=, acct=, class=, qos= or partition= with a name, not %.80q", condition)
		case *field != "" && *field != value:
			return usagef("%s is given twice", name)
		default:
			*field = value
		}
	}
	return nil
}

// keeps reports whether a job is listed. It calls owner only if it must, since that asks the policy.
func (f *queueFilter) keeps(r *request, j *sched.Job, owner func() sched.Owner) bool {
	is := func(wanted, name string) bool { return wanted == "" || wanted == name }
	if !is(f.user, j.User) || !is(f.queue, j.Queue) || f.gpus && report.Size(j).GPUs == 0 || !r.rows.MayRunIn(j, f.partition) {
		return false
	}
	if f.group == "" && f.account == "" && f.qos == "" {
		return true
	}
	o := owner()
	return is(f.group, o.Group) && is(f.account, o.Account) && is(f.qos, o.QOS)
}
