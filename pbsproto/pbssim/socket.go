package pbssim

import "slices"

// With cgroups, each node has two sockets, each socket is one NUMA node, and each core has
// two threads. The GPUs and the memory are divided evenly among the sockets.
const (
	socketsPerNode = 2
	threadsPerCore = 2
)

// socket is the server's books of one socket. Each thread and GPU has the id of the job that it is set aside for.
type socket struct {
	threads  []string // those of one core stand together
	gpus     []string
	firstGPU int
	memory   int64            // in kilobytes
	jobs     map[string]int64 // all that are on it, with their memory
	closed   bool             // a job has had it to itself since it was last empty
	doubled  map[string][]int // by job, the threads that it was given although they were taken
	lost     map[int]bool     // the cores of all such threads since the server started, which are never free again
}

func (n *node) layOut() {
	if n.sockets != nil {
		return
	}
	threads := n.Threads
	if threads == 0 {
		threads = n.Cores
	}
	for i := range socketsPerNode {
		first, last := n.GPUs*i/socketsPerNode, n.GPUs*(i+1)/socketsPerNode
		n.sockets = append(n.sockets, &socket{
			threads: make([]string, threads/socketsPerNode), gpus: make([]string, last-first), firstGPU: first,
			memory: n.kilobytes() / socketsPerNode, jobs: map[string]int64{}, doubled: map[string][]int{}, lost: map[int]bool{},
		})
	}
}

func (k *socket) freeCores() (cores [][]string) {
	for i, core := range slices.Collect(slices.Chunk(k.threads, threadsPerCore)) {
		if countFree(core) == len(core) && !k.lost[i] {
			cores = append(cores, core)
		}
	}
	return cores
}

func countFree(owners []string) (free int) {
	for _, id := range owners {
		if id == "" {
			free++
		}
	}
	return free
}

func (k *socket) freeThreads() int {
	free := countFree(k.threads)
	for _, threads := range k.doubled {
		free -= len(threads)
	}
	return free
}

func (k *socket) freeMemory() int64 {
	free := k.memory
	for _, taken := range k.jobs {
		free -= taken
	}
	return free
}

// fits reports whether so many tasks fit on this socket alone.
func (k *socket) fits(t task, count int) bool {
	room := k.freeThreads()
	if t.wholeCores || t.spreads {
		room = len(k.freeCores())
	}
	return !k.closed && room >= count*t.threads && countFree(k.gpus) >= count*t.gpus && k.freeMemory() >= int64(count)*t.memory
}

// take gives a job as much of a task as the socket has, and takes that off the task. It does so even if the socket is closed.
func (k *socket) take(id string, t *task) {
	before := *t
	if t.wholeCores || t.spreads {
		for _, core := range k.freeCores()[:min(t.threads, len(k.freeCores()))] {
			if t.threads--; t.spreads {
				core = core[:1]
			}
			claim(core, id, len(core))
		}
	} else if t.inARow && k.takeRow(id, t.threads) {
		t.threads = 0
	} else {
		t.threads -= claim(k.threads, id, t.threads)
	}
	t.gpus -= claim(k.gpus, id, t.gpus)
	memory := min(t.memory, k.freeMemory())
	if t.memory -= memory; *t != before {
		k.jobs[id] += memory
	}
}

// takeRow gives a job threads that stand together, if it finds any. Like the server, on meeting a
// taken thread after free ones, it begins the row again with that very thread.
func (k *socket) takeRow(id string, count int) bool {
	var row []int
	for i := 0; i < len(k.threads) && len(row) < count; i++ {
		if k.threads[i] == "" {
			row = append(row, i)
		} else if len(row) > 0 {
			row = []int{i}
		}
	}
	if len(row) < count {
		return false
	}
	for _, i := range row {
		if claim(k.threads[i:i+1], id, 1) == 0 {
			k.doubled[id], k.lost[i/threadsPerCore] = append(k.doubled[id], i), true
		}
	}
	return true
}

// claim gives a job up to so many of the lowest free places, and returns how many.
func claim(owners []string, id string, most int) (claimed int) {
	for i := range owners {
		if owners[i] == "" && claimed < most {
			owners[i] = id
			claimed++
		}
	}
	return claimed
}

func (k *socket) release(id string) {
	for _, owners := range [][]string{k.threads, k.gpus} {
		for i := range owners {
			if owners[i] == id {
				owners[i] = ""
			}
		}
	}
	delete(k.jobs, id)
	delete(k.doubled, id)
	k.closed = k.closed && len(k.jobs) > 0
}

// pin sets aside so many tasks for a job, and reports whether they all had room.
func (n *node) pin(id string, t task, count int) bool {
	if t.wholeNode {
		t.sockets = socketsPerNode
	}
	if t.sockets > 0 {
		return n.closeSockets(id, t, count)
	}
	together := slices.IndexFunc(n.sockets, func(k *socket) bool { return k.fits(t, count) })
	for range count {
		left, sockets := t, n.sockets
		if together >= 0 {
			sockets = sockets[together:]
		} else if at := slices.IndexFunc(sockets, func(k *socket) bool { return k.fits(t, 1) }); at >= 0 {
			sockets = sockets[at:]
		}
		for _, spreads := range []bool{t.spreads, false} {
			for _, k := range sockets {
				left.spreads, left.inARow = spreads, !t.spreads
				k.take(id, &left)
			}
		}
		if left.threads > 0 || left.gpus > 0 || left.memory > 0 {
			return false
		}
	}
	return true
}

// closeSockets gives each task empty sockets, with as many of its GPUs as they have.
func (n *node) closeSockets(id string, t task, count int) bool {
	each := max(t.sockets, int((t.memory+n.sockets[0].memory-1)/n.sockets[0].memory))
	for range count * each {
		at := slices.IndexFunc(n.sockets, func(k *socket) bool { return len(k.jobs) == 0 })
		if at < 0 || t.procs > each*len(n.sockets[at].threads) {
			return false
		}
		k := n.sockets[at]
		k.take(id, &task{threads: (t.procs + each - 1) / each, gpus: (t.gpus + each - 1) / each, wholeCores: t.procs <= each*len(k.freeCores())})
		k.closed = true
	}
	return true
}
