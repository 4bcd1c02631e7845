package conf

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"lanai/sched"
	"lanai/sched/units"
)

func (c *Config) readRule(kind sched.Kind, e *entry) error {
	if !nameOrEveryone(e.name) {
		return fmt.Errorf(`%w; write one section for each %s, or "*" for all`, errBadName, kind)
	}
	rule := new(sched.Rule)
	faults := readTable(e, ruleFields(kind, rule))
	if rule.Share != nil && rule.Target != nil {
		faults.add(e.find("share"), errors.New("has no effect beside a target; keep one of the two"))
	}
	c.Policy.Rules[sched.Credential{Kind: kind, Name: e.name}] = rule
	return faults.orNil()
}

func ruleFields(kind sched.Kind, r *sched.Rule) []field {
	const inQOS, inOwner = "in [qos.NAME]", "to the user, group, account or queue whose jobs use the QOS"
	const inAccount = "in [account.NAME] or [reservation.NAME]"
	isQOS := kind == sched.QOS
	return append([]field{
		bind("priority", &r.Priority, optional(whole[int64](-maxNumber, maxNumber))),
		bind("share", &r.Share, optional(amount)),
		bind("target", &r.Target, optional(target)),
		bind("charge", &r.Charge, optional(amount)),
		bind("node_access", &r.Access, access),
		bind("partitions", &r.Partitions, names),
		bind("preemptor", &r.Preemptor, optional(boolean)),
		bind("preemptible", &r.Preemptible, optional(boolean)),
		onlyIf(!isQOS, inOwner, bind("qos", &r.QOS, names)),
		onlyIf(!isQOS, inOwner, bind("default_qos", &r.DefaultQOS, oneName)),
		onlyIf(kind == sched.User || kind == sched.Group, "to a user or a group", bind("default_account", &r.DefaultAccount, oneName)),
		onlyIf(kind == sched.Account, inAccount, bind("users", &r.Users, everyone)),
		onlyIf(kind == sched.Account, inAccount, bind("groups", &r.Groups, everyone)),
		onlyIf(isQOS, inQOS, bind("wait_weight", &r.WaitWeight, weight)),
		onlyIf(isQOS, inQOS, bind("expansion_weight", &r.ExpansionWeight, weight)),
		onlyIf(isQOS, inQOS, section("user_limits", limitFields(&r.UserLimits)...)),
		onlyIf(kind == sched.QueueKind, `in [queue.NAME]; to limit each user everywhere, use [user."*"]`,
			section("per_user", limitFields(&r.PerUser)...)),
		onlyIf(kind == sched.QueueKind, "in [queue.NAME]", bind("max_cores_per_node", &r.CoresPerNode, hardOnly(count))),
	}, limitFields(&r.Limits)...)
}

func limitFields(l *sched.Limits) []field {
	outstanding := duration(0, units.MaxAmount)
	return []field{
		bind("max_jobs", &l.Jobs, softOrHard(count)),
		bind("max_cores", &l.Cores, softOrHard(count)),
		bind("max_gpus", &l.GPUs, softOrHard(count)),
		bind("max_memory", &l.Memory, softOrHard(size)),
		bind("max_nodes", &l.Nodes, softOrHard(count)),
		bind("max_core_time", &l.CoreSeconds, softOrHard(outstanding)),
		bind("max_gpu_time", &l.GPUSeconds, softOrHard(outstanding)),
		bind("max_waiting_jobs", &l.WaitingJobs, hardOnly(count)),
		bind("max_walltime", &l.Walltime, hardOnly(duration(0, sched.Endless))),
	}
}

func orUnlimited[N ~int64](t valueType[N]) valueType[int64] {
	return valueType[int64]{parse: func(e *entry) (int64, error) {
		if strings.EqualFold(e.text, "unlimited") {
			return sched.Unlimited, nil
		}
		n, err := t.parse(e)
		if err != nil {
			err = fmt.Errorf(`%w ("unlimited" is valid too)`, err)
		}
		return int64(n), err
	}}
}

func hardOnly[N ~int64](t valueType[N]) valueType[sched.Bound] {
	return valueType[sched.Bound]{parse: func(e *entry) (sched.Bound, error) {
		if e.isTable() {
			return sched.Bound{}, errors.New("this limit has no soft level; give one value")
		}
		n, err := orUnlimited(t).parse(e)
		return sched.Limit(n), err
	}}
}

func softOrHard[N ~int64](t valueType[N]) valueType[sched.Bound] {
	return valueType[sched.Bound]{parse: func(e *entry) (sched.Bound, error) {
		if len(e.items) > 0 && !e.isTable() {
			return sched.Bound{}, expected("one value, or { soft = 4, hard = 8 }", e)
		}
		if !e.isTable() {
			return hardOnly(t).parse(e)
		}
		b := sched.Bound{Set: true}
		if faults := readTable(e, []field{bind("soft", &b.Soft, orUnlimited(t)), bind("hard", &b.Hard, orUnlimited(t))}); faults != nil {
			return b, faults
		}
		if len(e.items) < 2 {
			return b, errors.New(`give both levels, as in { soft = 4, hard = "unlimited" }`)
		}
		if b.Soft > b.Hard {
			return b, errors.New("the soft limit is above the hard one; swap them")
		}
		return b, nil
	}}
}

var (
	targetPattern = regexp.MustCompile(`^(at least |at most )?(\d+(?:\.\d+)?) ?%$`)
	targetKinds   = map[string]sched.TargetKind{"at least ": sched.TargetFloor, "at most ": sched.TargetCeiling}
)

var target = valueType[sched.Target]{parse: func(e *entry) (sched.Target, error) {
	if match := targetPattern.FindStringSubmatch(e.text); match != nil {
		if percent, err := strconv.ParseFloat(match[2], 64); err == nil && percent > 0 && percent <= 100 {
			return sched.Target{Percent: percent, Kind: targetKinds[match[1]]}, nil
		}
	}
	return sched.Target{}, expected(`a percentage above 0 and up to 100, like "25%", "at least 25%" or "at most 25%"`, e)
}}
