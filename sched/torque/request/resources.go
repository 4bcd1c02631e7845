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

var (
	// Torque itself acts on these, or they ask for nothing.
	notOurs = []string{
		"cput", "pcput", "cpupercent", "nice", "prologue", "epilogue", "cpuclock", "other",
		"energy_used", "maxmem",
	}
	// Moab's and Maui's bookkeeping, hints, and flags, which grant nothing here.
	harmless = []string{
		"sid", "sjid", "srmjid", "jobname", "jgroup", "var", "gattr", "loglevel", "rmtype", "tid",
		"flags", "jobflags", "pref", "nallocpolicy", "retrycount", "retrycc",
	}
	// Torque knows these, so they are never a site's own counted resource.
	notHonoured = []string{
		"deadline", "depend", "geometry", "gmetric", "image", "latency", "mics", "minpreempttime",
		"minprocspeed", "minwclimit", "nodemask", "os", "pe_mask", "procs_bitmap", "reqattr", "select",
		"signal", "size", "spriority", "stagein", "subnode", "subnode_list", "taskdistpolicy", "taskspn",
		"template", "termsig", "termtime", "trig", "trl", "vcores", "wcrequeue",
	}

	errNotHonoured = errors.New("lanai cannot honour this")
)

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
		if Derived(name) || slices.Contains(notOurs, name) {
			return nil
		}
		err = p.keyword(name, value)
		if errors.Is(err, errNotHonoured) && isNumber(value) && !slices.Contains(notHonoured, name) && !strings.HasPrefix(name, "mpp") {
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
	case "tpn":
		p.perNode, err = parseCount(value, 1, sched.MaxTaskCount)
	case "naccesspolicy":
		return p.access(value)
	case "qos":
		p.QOS, err = oneName(value)
	case "advres":
		p.Request.Reservation, err = oneName(value)
	case "partition":
		if value != "ALL" {
			p.Request.Partition, err = oneName(value)
		}
	case "host", "hostlist":
		return p.hostList(value)
	case "excludenodes":
		hosts, err := names(value, sched.MaxParts)
		p.Request.AvoidHosts = append(p.Request.AvoidHosts, p.site.nodesOf(hosts)...)
		return err
	case "nodeset":
		return p.nodeSet(value)
	case "nmatchpolicy":
		if !strings.EqualFold(value, "exactnode") {
			return errors.New("nodes=N always means N different hosts, as with EXACTNODE; ask for procs= to have cores anywhere")
		}
	case "queuejob":
		if !strings.EqualFold(value, "true") {
			return errors.New("lanai does not cancel a job because it has to wait")
		}
	case "flags", "jobflags":
		return p.flags(value)
	default:
		if !slices.Contains(harmless, key) {
			return errNotHonoured
		}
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

func (p *parser) nodeSet(text string) error {
	words, err := names(text, maxNames)
	if err != nil {
		return err
	}
	if len(words) < 3 || !strings.EqualFold(words[0], "oneof") || !strings.EqualFold(words[1], "feature") {
		return errors.New("only the form ONEOF:FEATURE:a:b is known")
	}
	return p.oneOf(strings.Join(words[2:], "|"))
}

func (p *parser) hostList(text string) error {
	hosts, err := names(text, sched.MaxParts)
	hosts = p.site.nodesOf(hosts)
	if err == nil && len(p.Request.Hosts) > 0 && !slices.Equal(hosts, p.Request.Hosts) {
		return errors.New("a job can have only one host list")
	}
	p.Request.Hosts = hosts
	return err
}

func (p *parser) access(policy string) error {
	switch strings.ToLower(policy) {
	case "shared":
	case "singleuser":
		p.Request.Access = p.Request.Access.Stricter(sched.SameUser)
	case "singlejob":
		p.Request.Access = sched.Exclusive
	default:
		return errors.New("the known policies are shared, singleuser and singlejob")
	}
	return nil
}

// flags reads the flags that restrict a job. The others would grant something.
func (p *parser) flags(text string) (err error) {
	for flag := range strings.SplitSeq(text, ",") {
		words := strings.Split(flag, ":")
		if slices.ContainsFunc(words, func(w string) bool { return strings.EqualFold(w, "dedicatednode") }) {
			p.Request.Access = sched.Exclusive
		}
		if at := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, "advres") }); at >= 0 {
			if at+1 == len(words) {
				return errors.New("name the reservation, as in ADVRES:name")
			}
			if p.Request.Reservation, err = oneName(words[at+1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// gres reads counted resources: name, name:2 or name+2, joined by %, + or commas.
func (p *parser) gres(text string) error {
	for group := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || c == '%' }) {
		items := strings.Split(group, "+")
		for i := 0; i < len(items); i++ {
			name, count, hasCount := strings.Cut(items[i], ":")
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
	case p.site == nil || *before == want:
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
