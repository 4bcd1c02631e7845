package request

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
)

// maxNotes bounds the notes of one request, and the words that are named as blocking it.
const maxNotes = 16

// setting is the one that is being read.
type setting struct {
	word string // its name, as [requests] ignore spells it
	text string // all of it, as messages show it
}

// read applies one setting, unless the site ignores its word. It names the setting in any error.
func (p *parser) read(word, label, value string, apply func(string) error) {
	p.current = setting{word, clip(label) + clip(value)}
	var err error
	switch {
	case p.ignores(word):
		p.passOver("the site ignores " + clip(word))
	case len(value) > MaxLength:
		err = fmt.Errorf("it is longer than the limit of %d bytes", MaxLength)
	default:
		err = apply(strings.TrimSpace(value))
	}
	if errors.Is(err, errUnknown) && p.policy.IgnoreUnknown {
		p.passOver(err.Error())
	} else if err != nil {
		p.fail(p.current.word, fmt.Errorf("%s: %w", p.current.text, err))
	}
}

func (p *parser) ignores(word string) bool {
	return slices.ContainsFunc(p.policy.Ignore, func(listed string) bool { return strings.EqualFold(listed, word) })
}

// fail records that a word blocks the job, unless err is nil. The first error is the one that is told.
func (p *parser) fail(word string, err error) {
	if err == nil {
		return
	}
	if p.err == nil {
		p.err = err
	}
	addBounded(&p.blocking, clip(word))
}

// note tells the job's owner something of the setting that is being read.
func (p *parser) note(text string) { addBounded(&p.Notes, p.current.text+": "+text) }

// passOver notes that the setting has no effect.
func (p *parser) passOver(why string) { addBounded(&p.Notes, p.current.text+" has no effect: "+why) }

func addBounded(list *[]string, text string) {
	if len(*list) < maxNotes && !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

// dropsUnknown is told whether the site has a QOS, a partition or a resource, and reports
// whether to leave it out of the request. If it stays in, the planner finds that the job cannot run.
func (p *parser) dropsUnknown(known bool, kind, name string) bool {
	switch {
	case known || p.site == nil:
		return false
	case p.policy.IgnoreUnknown:
		p.note("passed over, as the site has no " + kind + " " + clip(name))
		return true
	}
	addBounded(&p.blocking, clip(p.current.word))
	return false
}

func (p *parser) qos(text string) error {
	name, err := oneName(text)
	if err == nil && !p.dropsUnknown(slices.Contains(p.policy.QOS, name), "QOS", name) {
		p.QOS = name
	}
	return err
}

// partitions reads a list, of which the job may use any one.
func (p *parser) partitions(text string) error {
	list, err := names(strings.ReplaceAll(text, "|", ":"), maxNames)
	if err != nil || slices.Contains(list, "ALL") {
		return err
	}
	known := slices.ContainsFunc(list, func(name string) bool { return slices.Contains(p.policy.Partitions, name) })
	switch r := &p.Request; {
	case p.dropsUnknown(known, "partition", strings.Join(list, " or ")):
	case len(list) == 1:
		r.Partition, r.Partitions = list[0], nil
	default:
		r.Partition, r.Partitions = "", list
	}
	return nil
}

// hasResource reports whether the site counts a resource of that name.
func (p *parser) hasResource(name string) bool {
	return slices.Contains(p.policy.Resources, name) || p.site != nil && p.site.Resources[name]
}

// BlockingWords returns the words of a request that would keep its job from ever starting,
// whatever nodes were free. Listing them in the policy's Ignore lifts that.
func BlockingWords(spec Spec, site *Site) []string { return parse(spec, site).blocking }

func policyOf(site *Site) sched.RequestPolicy {
	if site == nil {
		return sched.RequestPolicy{}
	}
	return site.Policy
}
