package request

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"lanai/sched"
)

// taskClauses reads "-L tasks=2:lprocs=4 -L tasks=...". The server's own reading,
// in info, fills in what the queue's defaults add.
func (p *parser) taskClauses(text string, info []Setting) error {
	if strings.Count(text, "tasks=") > sched.MaxParts {
		return fmt.Errorf("it has more than the limit of %d parts", sched.MaxParts)
	}
	added := map[string]string{}
	for _, s := range info {
		switch key, number, _ := strings.Cut(s.Name, "."); key {
		case "lprocs", "memory", "swap", "disk":
			added[number] += key + "=" + s.Value + ":"
		default:
			if word := placingWord(key, s.Value); word != "" {
				added[number] += word + ":"
			}
		}
	}
	for clause := range strings.FieldsSeq(text) {
		if clause = strings.TrimPrefix(clause, "-L"); clause == "" {
			continue
		}
		if !strings.HasPrefix(clause, "tasks=") {
			return errors.New("each -L begins with tasks=")
		}
		part, err := p.taskClause(added[strconv.Itoa(len(p.tasks))] + clause)
		if err != nil {
			return err
		}
		p.tasks = append(p.tasks, part)
	}
	return nil
}

func (p *parser) taskClause(text string) (part sched.Part, err error) {
	part = sched.Part{Packed: true, Task: sched.Resources{Cores: 1}}
	var perNode int64
	var placed placing
	pinned := p.site == nil || p.site.HasCgroups()
	for word := range strings.SplitSeq(text, ":") {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "tasks":
			part.Tasks, err = parseCount(value, 1, sched.MaxTasks)
		case "lprocs":
			if value == "all" && pinned {
				p.AllProcs = true
			} else {
				part.Task.Cores, err = parseCount(value, 1, sched.MaxTaskCount)
			}
		case "gpus":
			part.Task.GPUs, err = parseCount(value, 0, sched.MaxTaskCount)
		case "memory":
			part.Task.Memory, err = ParseSize(value)
		case "swap":
			part.Task.Swap, err = ParseSize(value)
		case "disk":
			part.Task.Disk, err = ParseSize(value)
		case "maxtpn":
			perNode, err = parseCount(value, 1, sched.MaxTasks)
		case "feature":
			err = addAll(&part.Properties, value)
		case "gres":
			err = p.gres(value)
		case "arch", "opsys":
			err = p.resource(key, value)
		case "place":
			if err = placed.place(value); placed.nodes > 0 {
				perNode, p.Request.Access = 1, sched.Exclusive
			}
		case "usecores":
			placed.useCores = true
		case "usethreads", "allowthreads", "usefastcores", "cpt", "cgroup_per_task", "cph", "cgroup_per_host":
		default:
			if !isMode(word) {
				return part, fmt.Errorf("lanai cannot honour %s", quote(word))
			}
			err = p.mode(word)
		}
		if err != nil {
			return part, fmt.Errorf("%s: %w", clip(word), err)
		}
	}
	if pinned {
		part.Whole = placed.whole(part.Task.Cores)
	}
	if perNode > 0 && perNode < part.Tasks {
		return grouped(part, perNode)
	}
	return part, nil
}

// TasksText writes req_information as a -L request. Servers before 6.1.3 do not keep the user's own words.
func TasksText(info []Setting) string {
	words := map[string]string{}
	for _, s := range info {
		switch key, number, _ := strings.Cut(s.Name, "."); key {
		case "task_count":
			words[number] = "-L tasks=" + s.Value + words[number]
		case "lprocs", "gpus", "mics", "memory", "swap", "disk", "maxtpn", "gres", "opsys", "arch":
			words[number] += ":" + key + "=" + s.Value
		case "features":
			words[number] += ":feature=" + s.Value
		case "gpu_mode":
			words[number] += ":" + s.Value
		default:
			if word := placingWord(key, s.Value); word != "" {
				words[number] += ":" + word
			}
		}
	}
	var clauses []string
	for i := 0; words[strconv.Itoa(i)] != ""; i++ {
		clauses = append(clauses, words[strconv.Itoa(i)])
	}
	return strings.Join(clauses, " ")
}
