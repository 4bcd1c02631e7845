package request

import (
	"fmt"
	"strings"

	"lanai/sched"
)

// selectChunks reads PBS Pro's select=: chunks such as 2:ncpus=8:mem=4gb, joined by +.
// A chunk is a task, and as in PBS Pro several may share a host.
func (p *parser) selectChunks(text string) error {
	if strings.Count(text, "+") >= sched.MaxParts {
		return fmt.Errorf("it has more than the limit of %d parts", sched.MaxParts)
	}
	var chunks []sched.Part
	for words := range strings.SplitSeq(text, "+") {
		chunk, err := p.chunk(words)
		if err != nil {
			return err
		}
		chunks = append(chunks, chunk)
	}
	p.otherSize = otherSize{chunks, p.current}
	return nil
}

func (p *parser) chunk(text string) (part sched.Part, err error) {
	part = oneCore
	var processes int64
	for i, word := range strings.Split(text, ":") {
		switch key, value, _ := strings.Cut(word, "="); {
		case i == 0 && isNumber(word):
			part.Tasks, err = parseCount(word, 1, sched.MaxTasks)
		case p.ignores(key):
			p.note("the site ignores " + clip(key))
		case key == "ncpus":
			part.Task.Cores, err = parseCount(value, 1, sched.MaxTaskCount)
		case key == "mpiprocs":
			processes, err = parseCount(value, 0, sched.MaxTaskCount)
		case key == "ngpus":
			part.Task.GPUs, err = parseCount(value, 0, sched.MaxTaskCount)
		case key == "mem":
			part.Task.Memory, err = ParseSize(value)
		case key == "vmem":
			part.Task.Swap, err = ParseSize(value)
		case key == "host":
			part.Host, err = oneName(value)
		case key == "ompthreads":
			p.note("Torque does not set OMP_NUM_THREADS")
		default:
			p.current.word = key
			err = fmt.Errorf("lanai cannot honour %s", quote(word))
		}
		if err != nil {
			return part, err
		}
	}
	// Torque's node file has a line for each core, so each process needs one.
	part.Task.Cores, part.Packed = max(part.Task.Cores, processes), part.Tasks > 1
	return part, nil
}

// otherSize is a size that counts only if the job has no nodes=, procs= or -L of its own.
type otherSize struct {
	parts []sched.Part
	from  setting
}

// taskCount reads size=, ttc= and trl=. The last lists counts that would each do, as in
// 4:8, 4@500:8@250 or 4-8, and the job gets the first.
func (p *parser) taskCount(text string) error {
	first := text
	if at := strings.IndexAny(text, ":,@-"); at >= 0 {
		first = text[:at]
		p.note("lanai tries only the first count, with the job's own walltime")
	}
	count, err := parseCount(first, 0, sched.MaxTasks)
	if count > 1 && len(p.otherSize.parts) == 0 {
		p.otherSize = otherSize{[]sched.Part{{Tasks: count, Task: oneCore.Task, Packed: true}}, p.current}
	}
	return err
}
