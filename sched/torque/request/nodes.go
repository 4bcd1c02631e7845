package request

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
)

func isMode(word string) bool {
	return slices.Contains([]string{"shared", "default", "exclusive_process", "exclusive", "exclusive_thread", "reseterr"}, word)
}

// Shares reports whether several processes can use a GPU that is in this mode.
func Shares(mode string) bool { return mode == "shared" || mode == "default" }

func (p *parser) mode(word string) error {
	if word == "exclusive" {
		word = "exclusive_thread"
	}
	switch {
	case word == "reseterr":
		p.Reset = true
	case p.Mode == "":
		p.Mode = word
	case p.Mode != word && (!Shares(p.Mode) || !Shares(word)):
		return fmt.Errorf("a job's GPUs all have one mode, not both %s and %s", p.Mode, word)
	}
	return nil
}

// nodeSpec reads the value of nodes=: parts joined by +, then words after # for all of them.
func (p *parser) nodeSpec(text string) error {
	// A queue's default is sometimes set to "nodes=1:ppn=1", name and all.
	text, suffix, _ := strings.Cut(strings.TrimPrefix(text, "nodes="), "#")
	if strings.Count(text, "+") >= sched.MaxParts {
		return fmt.Errorf("it has more than the limit of %d parts", sched.MaxParts)
	}
	const maxSuffix = 256
	var forAll string
	for word := range strings.FieldsFuncSeq(suffix, func(c rune) bool { return c == '#' }) {
		switch {
		case word == "excl":
			p.Request.Access = sched.Exclusive
		case word == "shared":
		case len(forAll)+len(word) > maxSuffix:
			return fmt.Errorf("the words after # are longer than the limit of %d bytes", maxSuffix)
		default:
			forAll += ":" + word
		}
	}
	for words := range strings.SplitSeq(text, "+") {
		part, err := p.nodePart(words + forAll)
		if err != nil {
			return err
		}
		if part.Host == "" && !strings.Contains(words+forAll, "ppn=") {
			p.bareParts = append(p.bareParts, len(p.nodes))
		}
		p.nodes = append(p.nodes, part)
	}
	return nil
}

func (p *parser) nodePart(text string) (part sched.Part, err error) {
	part, first := oneCore, true
	var modes []string
	for word := range strings.SplitSeq(text, ":") {
		switch key, value, isPair := strings.Cut(word, "="); {
		case first && isNumber(word):
			part.Tasks, err = parseCount(word, 1, sched.MaxTasks)
		case isPair && key == "ppn":
			part.Task.Cores, err = parseCount(value, 1, sched.MaxTaskCount)
		case isPair && key == "gpus":
			part.Task.GPUs, err = parseCount(value, 0, sched.MaxTaskCount)
		case isPair && p.ignores(key):
			p.note("the site ignores " + clip(key))
		case isPair:
			p.current.word = key
			err = fmt.Errorf("lanai cannot honour %s", quote(word))
		case isMode(word):
			err = add(&modes, word)
		case isName(word) && p.isHost(word, first):
			if word, err = p.site.nodeOf(word); part.Host != "" && part.Host != word {
				err = errors.New("one part names two hosts: join them with +")
			}
			part.Host = word
		default:
			err = add(&part.Properties, word)
		}
		if err != nil {
			return part, err
		}
		first = false
	}
	for _, word := range modes {
		if err := p.mode(word); err != nil {
			return part, err
		}
	}
	return part, nil
}

// isHost tells a host from a property, which Torque's syntax does not.
func (p *parser) isHost(word string, first bool) bool {
	if p.site == nil || p.site.Hosts == nil {
		return first
	}
	_, known := p.site.Hosts[word]
	return known || len(p.site.Boards[word]) > 0
}
