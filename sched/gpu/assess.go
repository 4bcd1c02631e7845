package gpu

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// exitGrace allows for a job's processes to exit after it has ended, and for a
// node's clock being a little ahead of the scheduler's.
const exitGrace = 5 * time.Second

// Occupancy says whether a job has one GPU, or when one last had it.
type Occupancy struct {
	Held     bool      // by a job, now
	Released time.Time // when its last job ended; zero if none is known

	AllowStray bool // a process outside any job does not keep jobs off it
}

// Condition says whether a GPU may get a new job.
type Condition string

// The conditions of a GPU. One of unknown health is Usable.
const (
	Usable   Condition = "usable"
	Faulty   Condition = "sick"       // sick, missing, or behind a broken driver
	Stray    Condition = "stray"      // runs a process, though no job holds it
	Excluded Condition = "prohibited" // Torque passes over it
	Stranded Condition = "stranded"   // sound and free, but Torque would give out a bad one first
)

// Verdict is the condition of one GPU, with the cause unless it is Usable.
type Verdict struct {
	Condition Condition `json:"condition"`
	Cause     string    `json:"cause,omitempty"`
}

// Assessment says what a node can safely be asked for.
type Assessment struct {
	Verdicts []Verdict // by GPU index

	// Next lists the indices that Torque would hand out now, in its order, as
	// far as the first bad one. Its length is how many GPUs can be given out.
	Next []int

	// Capacity is how many could be given out once every job has ended.
	Capacity int
}

// Assess judges a node from its merged report. There is one Occupancy for each
// GPU in the nodes file.
//
// Torque always hands out the lowest free indices, so a bad GPU that no job
// holds also bars those above it.
func (r Report) Assess(gpus []Occupancy) Assessment {
	a := Assessment{Verdicts: make([]Verdict, len(gpus))}
	firstBad, firstFreeBad := Unknown, Unknown
	for index, occupancy := range gpus {
		v := r.Judge(index, occupancy)
		switch v.Condition {
		case Faulty, Stray:
			if firstBad == Unknown {
				firstBad = index
			}
			if firstFreeBad == Unknown && !occupancy.Held {
				firstFreeBad = index
			}
		case Usable:
			if firstBad == Unknown {
				a.Capacity++
			}
			if occupancy.Held {
				break
			}
			if firstFreeBad == Unknown {
				a.Next = append(a.Next, index)
			} else {
				v = Verdict{Stranded, fmt.Sprintf("Torque would give out GPU %d first", firstFreeBad)}
			}
		}
		a.Verdicts[index] = v
	}
	return a
}

// Judge returns the condition of one GPU by itself, which is never Stranded.
func (r Report) Judge(index int, occupancy Occupancy) Verdict {
	d, found := r.Device(index)
	switch {
	case d.Skipped:
		return Verdict{Excluded, "compute mode is prohibited"}
	case !r.Current():
		return Verdict{Condition: Usable}
	case r.Fault != "":
		return Verdict{Faulty, "driver fault: " + r.Fault}
	case !found:
		return Verdict{Faulty, fmt.Sprintf("not detected: the node reports %d of its GPUs", len(r.Devices))}
	case d.Health == Sick:
		return Verdict{Faulty, cmp.Or(d.Cause, "reported sick")}
	case d.Mode == Prohibited:
		return Verdict{Faulty, "compute mode is prohibited, and Torque does not know it"}
	case d.Processes > 0 && !occupancy.Held && !occupancy.AllowStray && r.Time.After(occupancy.Released.Add(exitGrace)):
		return Verdict{Stray, "in use outside any job: " + d.DescribeProcesses()}
	}
	return Verdict{Condition: Usable}
}

// DescribeProcesses gives, for example, "1 process (pid 4242)".
func (d Device) DescribeProcesses() string {
	text := fmt.Sprintf("%d processes", d.Processes)
	if d.Processes == 1 {
		text = "1 process"
	}
	if len(d.PIDs) == 0 {
		return text
	}
	pids := joinInts(d.PIDs, ", ")
	if len(d.PIDs) < d.Processes {
		pids += ", ..."
	}
	return text + " (pid " + pids + ")"
}

func joinInts(numbers []int, separator string) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.Itoa(n)
	}
	return strings.Join(texts, separator)
}
