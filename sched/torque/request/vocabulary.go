package request

import (
	"errors"
	"slices"
	"strings"
)

// This file sorts the words that lanai does not act on.

var (
	// notOurs are the words that Torque itself acts on, or that ask for nothing.
	notOurs = strings.Fields("cput pcput cpupercent nice prologue epilogue cpuclock other energy_used maxmem")
	// bookkeeping are the words with which Maui and Moab label a job.
	bookkeeping = strings.Fields("sid sjid srmjid jobname jgroup var gattr loglevel rmtype tid wckey")
	// unmet are the words without which a job would get the wrong resources. So are Cray's, which begin with mpp.
	unmet = strings.Fields(`cgres gmetric image mics minprocspeed mstagein mstageout nodemem os procs_bitmap
		reqattr stagein stageout subnode subnode_list vcores vmusage vpc vres`)

	errNotHonoured = errors.New("lanai cannot honour this")
	errUnknown     = errors.New("lanai does not know this")
)

// hints holds the words that a job can run without, each with what happens instead.
var hints = func() map[string]string {
	all := map[string]string{}
	for instead, words := range map[string]string{
		"the site's policy chooses among the nodes that fit": `pref nallocpolicy bandwidth latency nodescaling
			nodesetcount nodesetdelay nodesetisoptional`,
		"lanai does not arrange a job's tasks within its nodes": "geometry distpolicy taskdistpolicy placement nodemask pe_mask",
		"the site's policy decides when a job starts":           "deadline spriority",
		"the job waits for its full walltime":                   "minwclimit",
		"the site's policy decides when a job is preempted":     "minpreempttime",
		"the job ends at its walltime, in Torque's usual way":   "termtime termsig wcrequeue maxproc",
		"the site's policy decides what follows a failure":      "retrycount retrycc resfailpolicy jobrejectpolicy",
		"lanai has no triggers, templates or containers":        "trig trigns template vc",
		"qsub has an option of its own for this":                "envrequested stdout stderr umask",
	} {
		for word := range strings.FieldsSeq(words) {
			all[word] = instead
		}
	}
	return all
}()

// otherWord deals with a word that lanai does not act on.
func (p *parser) otherWord(key, value string) error {
	switch {
	case slices.Contains(bookkeeping, key), slices.Contains(notOurs, key):
	case hints[key] != "":
		p.passOver(hints[key])
	case !slices.Contains(unmet, key) && !strings.HasPrefix(key, "mpp"):
		return errUnknown
	case value != "0":
		return errNotHonoured
	}
	return nil
}
