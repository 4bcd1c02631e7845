package sched

// RequestPolicy is how a site wants its jobs' requests read. The zero value is the default.
type RequestPolicy struct {
	// PackNodes makes a count of nodes, with no count of cores for each, mean that many cores anywhere.
	PackNodes bool
	// Ignore lists the words of a request that are passed over, in either case.
	Ignore []string
	// IgnoreUnknown passes over the words that lanai does not know, and any QOS, partition
	// or named resource that the site does not have. Otherwise they block the job.
	IgnoreUnknown bool

	// The rest is what the site's configuration names.
	QOS, Partitions, Resources, NodeSets []string
}
