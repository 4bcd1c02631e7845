package backoff

import "time"

const (
	// What fails is left alone for firstWait, and twice as long each further time, up to longestWait.
	firstWait   = 15 * time.Second
	longestWait = 10 * time.Minute
	// Each try of a node that ends jobs costs someone a job, so its wait grows eightfold, up to this.
	longestDeadlyWait = 4 * time.Hour
	// forgiveAfter is how long failures are remembered after the last of them.
	forgiveAfter = 30 * time.Minute
	// freeTries is how often a start may fail, or be refused, before the job is made to wait.
	freeTries = 3
	// tryElsewhere is how long a family that is at fault keeps off the nodes where it failed,
	// once its own wait is over. If it then runs elsewhere, the fault was not its own.
	tryElsewhere = firstWait
)
