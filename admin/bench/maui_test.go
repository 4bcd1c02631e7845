package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const mauiHome = "/var/spool/maui"

// mauiBase turns Maui's log off, which makes it faster than it is as shipped.
const mauiBase = `SERVERHOST head
SERVERPORT 42559
ADMIN1 root
LOGFILE maui.log
LOGLEVEL 0
CLIENTTIMEOUT 00:03:00
QUEUETIMEWEIGHT 1
BACKFILLPOLICY FIRSTFIT
RESERVATIONPOLICY CURRENTHIGHEST
NODEALLOCATIONPOLICY MINRESOURCE
`

func (c cluster) maui(program string, args ...string) []string {
	return append([]string{"env", "MAUIHOMEDIR=" + mauiHome, filepath.Join(setting(c.b, "MAUI_PREFIX"), program)}, args...)
}

func (c cluster) startMauiWith(config string) scheduler {
	must(c.b, os.RemoveAll(c.Path(mauiHome)))
	for _, file := range []string{"log/maui.log", "spool/empty", "stats/empty", "maui-private.cfg"} {
		c.WriteFile(mauiHome+"/"+file, "")
	}
	c.WriteFile(mauiHome+"/maui.cfg", mauiBase+config)
	return c.spawn("maui", strings.Join(c.maui("bin/showq"), " "), c.maui("sbin/maui", "-d")...)
}

func (c cluster) startMaui(pollSeconds int, config string) scheduler {
	return c.startMauiWith(fmt.Sprintf("SERVERMODE NORMAL\nRMCFG[base] TYPE=PBS ASYNCJOBSTART=TRUE TIMEOUT=90\nRMPOLLINTERVAL %d\n%s", pollSeconds, config))
}

// mauiSleeps matches /proc/PID/syscall during a select on no files, which is how Maui waits between cycles.
var mauiSleeps = regexp.MustCompile(`^\d+ 0x0 0x0 0x0 0x0 `)

// mauiCycle returns the milliseconds of Maui's next whole cycle. Its log would
// tell, but only at a level that slows it.
func mauiCycle(maui process) float64 {
	const look, work = time.Millisecond, 5 * time.Millisecond
	asleep := func() bool { return mauiSleeps.MatchString(maui.file("syscall")) }
	for {
		await(maui.b, "Maui sleeps", look, asleep)
		before := maui.cpu()
		await(maui.b, "Maui wakes", look, func() bool { return !asleep() })
		took := timed(func() { await(maui.b, "Maui's cycle ends", look, asleep) })
		if maui.cpu()-before > work { // and not just a look for clients
			return took
		}
	}
}

var mauiTotals = regexp.MustCompile(`Idle Jobs: +(\d+)/.*\nActive Jobs: +(\d+)`)

// simulateMaui has Maui fill 16-core nodes from a queue, and returns the processor
// time of each further cycle, and how many jobs then run and wait.
func (c cluster) simulateMaui(nodes int, jobs []job, depth, cycles int) (milliseconds float64, running, waiting int) {
	var machine, trace strings.Builder
	for i := range nodes {
		fmt.Fprintf(&machine, "COMPUTENODE AVAILABLE 0 n%d PBS 65536 65536 100000 16 -1 -1 1 linux x86 [NONE] [batch:16] [ethernet] [NONE] [NONE] [NONE] [NONE]\n", i)
	}
	trace.WriteString("VERSION 230\n")
	now := time.Now().Unix()
	for i, j := range jobs {
		fmt.Fprintf(&trace, "%d 0 %d %s staff %d Completed [batch:1] %[5]d %[5]d %[5]d %[6]d [NONE] [NONE] [NONE] >= 0M >= 0M [NONE] %[5]d %[2]d %[7]d "+
			"[NONE] [NONE] [NONE] [NONE] [NONE] 0 0.0 DEFAULT 1 0M 0M 0M 0 2140000000 [NONE] PBS [NONE] [NONE] [NONE] [NONE] [NONE]\n",
			i+1, j.nodes*j.cores, j.user, j.walltime, now, now+j.walltime, j.cores)
	}
	maui := c.startMauiWith(fmt.Sprintf(`SERVERMODE SIMULATION
SIMRESOURCETRACEFILE %s
SIMWORKLOADTRACEFILE %s
SIMJOBSUBMISSIONPOLICY NORMAL
SIMINITIALQUEUEDEPTH %d
SIMSTOPITERATION 0
RMPOLLINTERVAL 1
RESERVATIONDEPTH %d
RESDEPTH %d
`, c.WriteFile("/mnt/nodes.trace", machine.String()), c.WriteFile("/mnt/jobs.trace", trace.String()), len(jobs), depth, mauiReservationDepth(depth)))
	defer maui.stop()
	maui.awaitRest()
	before := maui.cpu()
	c.Run(c.maui("bin/schedctl", "-S", strconv.Itoa(cycles))...)
	maui.awaitRest()
	milliseconds = ms(maui.cpu()-before) / float64(cycles)

	statistics := c.Run(c.maui("bin/showstats")...)
	totals := mauiTotals.FindStringSubmatch(statistics)
	if totals == nil {
		c.b.Fatalf("Maui's showstats gave no totals:\n%s", statistics)
	}
	waiting, _ = strconv.Atoi(totals[1])
	running, _ = strconv.Atoi(totals[2])
	return milliseconds, running, waiting
}

// mauiReservationDepth is the size of Maui's table of reservations on each node: its default, unless that is too small.
func mauiReservationDepth(depth int) int { return max(24, depth/8) }
