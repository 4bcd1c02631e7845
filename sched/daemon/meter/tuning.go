package meter

import "lanai/sched"

const (
	// sameStart is how many seconds the server's status and its log may differ on one start.
	sameStart = 1
	// skew is how far the server's clock may be from lanai's, and how late its log may arrive.
	skew = sched.Time(sched.Minute)
	// hintLag is for how many seconds the server may still show a run whose end it has logged.
	hintLag = 5
	// mostHints is how many of the latest hints are kept for one run.
	mostHints = 16
	// launchLife is how long a start may take to show before it is taken to have failed.
	launchLife = 10 * sched.Minute
	// warnFor is how long Warning tells of charges that rest on the log alone.
	warnFor = sched.Day
)
