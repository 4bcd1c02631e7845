package request

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"lanai/sched/rm"
)

// maxDependencies bounds the jobs that one job waits for.
const maxDependencies = 1000

var (
	dependEvents = map[string]rm.Event{
		"after": rm.HasStarted, "afterstart": rm.HasStarted, "afterany": rm.HasEnded,
		"afterok": rm.HasSucceeded, "afternotok": rm.HasFailed,
	}
	// awaitedJob matches a job's id, with or without its server, and captures the short id.
	awaitedJob = regexp.MustCompile(`^(?i:jobid\.)?(?i:moab\.)?(\d{1,18}(?:\[\d{1,9}\])?)(?:\.[\w.-]+)?$`)
)

// depend reads Moab's [TYPE:]ID[:ID...]. Torque stores it, and enforces only its own -W depend=.
func (p *parser) depend(text string) error {
	event, before := rm.HasSucceeded, len(p.Depends)
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ':' || c == ',' }) {
		if named, isType := dependEvents[strings.ToLower(word)]; isType {
			event = named
			continue
		}
		id := awaitedJob.FindStringSubmatch(word)
		switch {
		case id == nil:
			return fmt.Errorf("%s is not after, afterany, afterok, afternotok or one job's id; qsub -W depend= takes more", quote(word))
		case len(p.Depends) == maxDependencies:
			return fmt.Errorf("it lists more than the limit of %d jobs", maxDependencies)
		}
		p.Depends = append(p.Depends, rm.Dependency{On: event, Job: id[1]})
	}
	if len(p.Depends) == before {
		return errors.New("a job's id is needed")
	}
	return nil
}
