package request

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
)

// maxNames bounds lists that are searched item by item: resources and properties.
const maxNames = 64

func (p *parser) resource(name, value string) (err error) {
	switch name {
	case "nodes":
		p.nodesText = value
		return p.nodeSpec(value)
	case "procs":
		p.procs, err = parseCount(value, 0, sched.MaxTasks)
	case "ncpus":
		p.ncpus, err = parseCount(value, 0, sched.MaxTaskCount)
		p.defaultCPUs = value == p.defaults.CPUs
	case "gres":
		err = p.gres(value)
		p.defaultGPUs = value == p.defaults.Gres
	case "walltime":
		p.Request.Walltime, err = ParseDuration(value)
	case "mem":
		p.memory.job, err = ParseSize(value)
	case "pmem":
		err = raise(&p.memory.core, value)
	case "vmem":
		p.swap.job, err = ParseSize(value)
	case "pvmem":
		err = raise(&p.swap.core, value)
	case "file":
		if p.site == nil || p.site.CountsDisk {
			err = raise(&p.disk.core, value)
		}
	case "arch":
		return p.platform(value, func(host *Platform) *string { return &host.Arch })
	case "opsys":
		return p.platform(value, func(host *Platform) *string { return &host.OS })
	default:
		if Derived(name) {
			return nil
		}
		err = p.keyword(name, value)
		if errors.Is(err, errUnknown) && isNumber(value) && name != "signal" {
			return p.named(name, value) // one that the site added to the server's extra_resc
		}
	}
	return err
}

func raise(size *sched.Bytes, text string) error {
	asked, err := ParseSize(text)
	*size = max(*size, asked)
	return err
}

// keyword reads what may be given both with -l and with -W x=.
func (p *parser) keyword(key, value string) (err error) {
	switch key {
	case "feature", "features":
		return p.features(value)
	case "gres", "software":
		return p.gres(value)
	case "gpus":
		return p.jobGPUs(value)
	case "gpumodel":
		p.gpuModel = true
		return p.gpuModels(strings.ToLower(value))
	case "gpumem":
		p.gpuModel = true
		err = raise(&p.Request.GPUMemory, withUnit(value, "gb"))
	case "dmem":
		err = raise(&p.memory.core, withUnit(value, "mb"))
	case "ddisk":
		err = raise(&p.disk.core, withUnit(value, "mb"))
	case "tpn", "taskspn":
		p.perNode, err = parseCount(value, 1, sched.MaxTaskCount)
	case "naccesspolicy":
		return p.access(value)
	case "qos":
		return p.qos(value)
	case "advres":
		return p.reservation(value)
	case "partition":
		return p.partitions(value)
	case "host", "hostlist":
		return p.hostList(value)
	case "excludenodes":
		hosts, err := names(value, sched.MaxParts)
		p.Request.AvoidHosts = append(p.Request.AvoidHosts, p.site.nodesOf(hosts)...)
		return err
	case "nodeset":
		return p.nodeSet(value)
	case "nmatchpolicy":
		if p.exactNodes = strings.Contains(strings.ToLower(value), "exactnode"); !p.exactNodes {
			p.passOver("a node with more cores than ppn may be used")
		}
	case "queuejob":
		if !strings.EqualFold(value, "true") {
			p.passOver("lanai does not cancel a job because it has to wait")
		}
	case "flags", "jobflags":
		return p.flags(value)
	case "signal":
		return p.signal(value)
	case "depend":
		return p.depend(value)
	case "select":
		p.sizeUncounted = true
		return p.selectChunks(value)
	case "size", "ttc", "trl":
		p.sizeUncounted = true
		return p.taskCount(value)
	case "mfeature":
		return addAll(&p.first.properties, value)
	case "mmem":
		return p.firstHostMemory(value)
	case "sge":
		windows, _, _ := strings.Cut(value, ":")
		return p.named("SGE", windows)
	default:
		return p.otherWord(key, value)
	}
	return err
}

func withUnit(size, unit string) string {
	if isNumber(size) {
		return size + unit
	}
	return size
}

func (p *parser) features(text string) error {
	if text == "" {
		return p.nodeSet("ONEOF:FEATURE")
	}
	if strings.Contains(text, "|") {
		return p.oneOf(text)
	}
	return addAll(&p.Request.Features, strings.ReplaceAll(text, "&", ":"))
}

func (p *parser) gpuModels(text string) error {
	if strings.ContainsAny(text, "|:,") {
		return p.oneOf(strings.NewReplacer(":", "|", ",", "|").Replace(text))
	}
	return add(&p.gpuProperties, text)
}

// oneOf reads a|b: all of the job's nodes have a, or all have b.
func (p *parser) oneOf(text string) error {
	if len(p.Request.NodeSets) > 0 {
		return errors.New("a job can have only one list of alternatives")
	}
	for name := range strings.SplitSeq(text, "|") {
		if err := add(&p.Request.NodeSets, name); err != nil {
			return err
		}
	}
	return nil
}

// nodeSet reads SELECTION:ATTRIBUTE[:NAME...]. With no names, the site's node sets are meant.
func (p *parser) nodeSet(text string) error {
	words, err := names(text, maxNames)
	if err != nil {
		return err
	}
	selection := strings.ToLower(words[0])
	if len(words) < 2 || !slices.Contains([]string{"oneof", "firstof", "anyof"}, selection) {
		return fmt.Errorf("%w form; write ONEOF:FEATURE:a:b", errUnknown)
	}
	sets := words[2:]
	if len(sets) == 0 {
		sets = p.policy.NodeSets
	}
	switch {
	case !strings.HasPrefix(strings.ToLower(words[1]), "feature"):
		p.passOver("lanai groups nodes only by their features")
		return nil
	case len(sets) == 0:
		p.passOver("it lists no features, and the site has no node sets")
		return nil
	case selection != "oneof" && len(sets) > 1:
		p.note("read as ONEOF, so all of the job's nodes have the same one of these")
	}
	return p.oneOf(strings.Join(sets, "|"))
}

func (p *parser) hostList(text string) error {
	// Moab marks with ^ a list of which the job need not use all, and lanai reads every list so.
	hosts, err := names(strings.TrimSuffix(text, "^"), sched.MaxParts)
	hosts = p.site.nodesOf(hosts)
	if err == nil && len(p.Request.Hosts) > 0 && !slices.Equal(hosts, p.Request.Hosts) {
		return errors.New("a job can have only one host list")
	}
	p.Request.Hosts = hosts
	return err
}

func (p *parser) access(policy string) error {
	asked := sched.Exclusive
	switch strings.ToLower(policy) {
	case "shared", "sharedonly":
		return nil
	case "singlejob":
	case "singletask":
		p.singleTask = true
	case "singleuser":
		asked = sched.SameUser
	case "singlegroup", "singleaccount", "singleclass", "singleqos":
		asked = sched.SameUser
		p.note("read as singleuser")
	case "uniqueuser":
		asked = sched.DistinctUsers
	default:
		return fmt.Errorf("%w policy; write shared, singleuser, uniqueuser, singlejob or singletask", errUnknown)
	}
	p.Request.Access = p.Request.Access.Stricter(asked)
	return nil
}

// reservation reads a reservation's name. With none, any that admits the job will do.
func (p *parser) reservation(name string) (err error) {
	if name != "" {
		p.Request.Reservation, err = oneName(name)
	}
	p.Request.AnyReservation = p.Request.Reservation == ""
	return err
}

// flags reads the flags that restrict a job. The others would grant something.
func (p *parser) flags(text string) (err error) {
	for group := range strings.SplitSeq(text, ",") {
		for group != "" && err == nil {
			var flag string
			switch flag, group, _ = strings.Cut(group, ":"); strings.ToLower(flag) {
			case "dedicatednode":
				err = p.access("singlejob")
			case "nasingletask":
				err = p.access("singletask")
			case "advres":
				var name string
				name, group, _ = strings.Cut(group, ":")
				err = p.reservation(name)
			default:
				p.note("the flag " + clip(flag) + " has no effect")
			}
		}
	}
	return err
}

// gres reads counted resources: name, name:2, name@2 or name+2, joined by %, + or commas.
func (p *parser) gres(text string) error {
	for group := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || c == '%' }) {
		items := strings.Split(group, "+")
		for i := 0; i < len(items); i++ {
			name, count, hasCount := strings.Cut(strings.Replace(items[i], "@", ":", 1), ":")
			if !hasCount {
				count = "1"
				if i+1 < len(items) && isNumber(items[i+1]) {
					i++
					count = items[i]
				}
			}
			if err := p.named(name, count); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *parser) named(name, countText string) error {
	if name == "gpus" {
		return p.jobGPUs(countText) // qsub turns -l gpus=2 into gres=gpus:2
	}
	if !isName(name) {
		return fmt.Errorf("%s is not the name of a resource", quote(name))
	}
	count, err := parseCount(countText, 0, sched.MaxTaskCount)
	list := p.Request.Named
	switch at := slices.IndexFunc(list, func(n sched.Named) bool { return n.Name == name }); {
	case count == 0:
	case strings.EqualFold(name, "gpu") && !p.hasResource(name) && p.site != nil && p.site.HasGPUs:
		p.genericGPUs = count // the name under which sites counted GPUs for Maui, which knew none
	case p.dropsUnknown(p.hasResource(name), "resource", name):
	case at >= 0:
		list[at].Count = max(list[at].Count, count)
	case len(list) == maxNames:
		return fmt.Errorf("it lists more than the limit of %d resources", maxNames)
	default:
		p.Request.Named = append(list, sched.Named{Name: name, Count: count})
	}
	return err
}

// jobGPUs reads a count with any modes and properties, as in 4:titan:shared.
func (p *parser) jobGPUs(text string) (err error) {
	p.defaultGPUs = false
	count, words, _ := strings.Cut(text, ":")
	if p.gpus, err = parseCount(count, 0, sched.MaxTaskCount); err != nil || words == "" {
		return err
	}
	for word := range strings.SplitSeq(words, ":") {
		if isMode(word) {
			err = p.mode(word)
		} else {
			err = add(&p.gpuProperties, word)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// platform keeps the job off the hosts that report another arch or opsys.
func (p *parser) platform(want string, of func(*Platform) *string) error {
	switch before := of(&p.wanted); {
	case p.site == nil || p.site.Hosts == nil || *before == want:
		return nil
	case *before != "":
		return errors.New("a job can ask for only one")
	default:
		*before = want
	}
	var others []string
	var host Platform
	for name := range p.site.Hosts {
		if host = p.site.Hosts[name]; *of(&host) != want {
			others = append(others, name)
		}
	}
	if len(others) == len(p.site.Hosts) {
		return errors.New("no node reports this")
	}
	slices.Sort(others)
	p.Request.AvoidHosts = append(p.Request.AvoidHosts, others...)
	return nil
}
