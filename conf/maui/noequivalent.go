package maui

import (
	"slices"
	"strings"
)

// reason says why a parameter becomes no key.
type reason struct {
	verdict Verdict
	text    string
}

// reasons holds the parameters that become no key.
var reasons = func() map[string]reason {
	all := map[string]reason{}
	add := func(verdict Verdict, text, names string) {
		for name := range strings.FieldsSeq(names) {
			all[name] = reason{verdict, text}
		}
	}
	add(NotNeeded, "lanai logs to standard error, and so to the journal",
		"LOGFILE LOGDIR LOGLEVEL LOGFACILITY LOGFILEMAXSIZE LOGFILEROLLDEPTH USESYSLOG TRAPFUNCTION TRAPJOB TRAPNODE TRAPRES")
	add(NotNeeded, "commands come over the local socket or SSH; see [admin]",
		"SERVERHOST SERVERPORT SERVERNAME SCHEDCFG CLIENTCFG CLIENTTIMEOUT ADMINHOST ADMINHOSTS MCSOCKETPROTOCOL DISPLAYFLAGS USEJOBREGEX")
	add(NotNeeded, "lanai saves each change at once, in state_dir",
		"CHECKPOINTINTERVAL CHECKPOINTEXPIRATIONTIME SERVERHOMEDIR SERVERCONFIGFILE LOCKFILE TOOLSDIR")
	add(NotNeeded, "lanai never defers a job", "DEFERTIME DEFERCOUNT DEFERSTARTCOUNT RESERVATIONRETRYTIME")
	add(NotNeeded, "lanai has no fixed-size tables; RESERVATIONDEPTH is the one about backfill", "RESDEPTH")
	add(NotNeeded, "lanai always allows these", "ENABLEMULTIREQJOBS ENABLEMULTINODEJOBS")
	add(NotNeeded, "lanai follows Torque's state in every cycle",
		`JOBAGGREGATIONTIME JOBPURGETIME JOBSYNCTIME JOBMAXSTARTTIME NODEPURGETIME NODESYNCTIME NODEPOLLFREQUENCY
		NODEDOWNSTATEDELAYTIME APIFAILURETHRESHHOLD MAXSLEEPITERATION MAXJOBPERITERATION MINDISPATCHTIME DEFAULTDOMAIN`)
	add(NotNeeded, "lanai tries every waiting job for backfill, in one order",
		"BACKFILLDEPTH BACKFILLMETRIC BACKFILLMAXSCHEDULES BACKFILLPROCFACTOR BFPRIORITYPOLICY")
	add(NotNeeded, "it shapes only Maui's showgrid",
		"PLOTMINTIME PLOTMAXTIME PLOTTIMESCALE PLOTMINPROC PLOTMAXPROC PLOTPROCSCALE PLOTMINNODE PLOTMAXNODE PLOTNODESCALE")
	add(Unsupported, "a job ages from when it was last held in Torque or lanai", "JOBPRIOACCRUALPOLICY USESYSTEMQUEUETIME")
	add(Unsupported, "lanai counts what jobs have asked for; max_load in [node] keeps jobs off loaded nodes",
		"NODEAVAILABILITYPOLICY NODELOADPOLICY NODEUNTRACKEDLOADFACTOR NODECPUOVERCOMMITFACTOR NODEMEMOVERCOMMITFACTOR")
	add(Unsupported, "lanai does not end jobs that use more than they asked for; the MOM's limits or cgroups can",
		"RESOURCELIMITPOLICY RESLIMITPOLICY ENFORCERESOURCELIMITS WCVIOLATIONACTION")
	add(Unsupported, "limit the size of one job in Torque, with resources_max in qmgr", "SYSTEMMAXPROCPERJOB SYSTEMMAXPROCSECONDPERJOB")
	add(Unsupported, "lanai talks to no allocation manager", "AMCFG DEFAULTACCOUNT")
	add(Unsupported, "lanai runs no programs; alert on its metrics instead", "NOTIFICATIONPROGRAM NOTIFICATIONINTERVAL MAILPROGRAM FEEDBACKPROGRAM")
	add(Unsupported, "give each node its partition in a [node] section", "FEATUREPARTITIONHEADER PARCFG PARIGNQUEUELIST")
	add(Unsupported, "that file is not read; write its targets as USERCFG and GROUPCFG lines", "FSCONFIGFILE")
	add(Unsupported, "lanai has one depth of promises for all jobs", "RESERVATIONQOSLIST RESERVATIONTHRESHOLDTYPE RESERVATIONTHRESHOLDVALUE")
	add(Unsupported, "only operators and admins make reservations", "RESCTLPOLICY")
	add(Unsupported, "lanai does not know the speed of nodes", "USEMACHINESPEED USEMACHINESPEEDFORFS FEATUREPROCSPEEDHEADER FEATURENODETYPEHEADER")
	add(Unsupported, noEquivalent,
		`ADMIN4 NODESETPRIORITYTYPE NODESETTOLERANCE BFCHUNKSIZE BFCHUNKDURATION JOBPRIOF JOBSIZEPOLICY TASKDISTRIBUTIONPOLICY
		FSENFORCEMENT FSSECONDARYGROUPS IGNPBSGROUPLIST USECPUTIME USELOCALMACHINEPRIORITY NODEALLOCMAXPS ALLOCLOCALITYPOLICY
		DEFAULTCLASSLIST COMPUTEHOSTS MINADMINSTIME MACHINECONFIGFILE METAMAXTASKS DIRECTORYSERVER EVENTSERVER QUEUECFG`)
	// The rest are Moab's alone.
	add(NotNeeded, "lanai keeps its state and its history in state_dir", "USEDATABASE JOBCPURGETIME STATPROCMAX STATTIMEMAX RECORDEVENTLIST")
	add(NotNeeded, "lanai has no fixed-size tables", "MAXJOB MAXNODE MAXRSVPERNODE CLIENTMAXCONNECTIONS THREADPOOLSIZE")
	add(Unsupported, "give each account a share, and see users_within in [fairshare]", "FSTREE FSTREEISREQUIRED FSTREETIERMULTIPLIER")
	add(Unsupported, "set defaults on the queue in qmgr, or in a submit filter", "JOBCFG JOBMATCHCFG SUBMITFILTER SERVERSUBMITFILTER")
	add(Unsupported, "lanai does not power or provision nodes", "NODEIDLEPOWERTHRESHOLD MAXGREENSTANDBYPOOLSIZE AGGREGATENODEACTIONS IMAGECFG")
	add(Unsupported, noEquivalent, "GEVENTCFG GRESCFG IDCFG RSVPROFILE JOBPRIOEXCEPTIONS JOBREJECTPOLICY JOBACTIONONNODEFAILURE REMAPCLASS REMAPCLASSLIST")
	return all
}()

const noEquivalent = "lanai has no equivalent"

// withoutEquivalent accounts for a parameter that becomes no key, and reports whether it is one.
func withoutEquivalent(name, value string, n *Note) bool {
	r, known := reasons[name]
	switch value = strings.ToUpper(value); {
	case strings.HasPrefix(name, "SIM"):
		r, known = reason{NotNeeded, "it is for Maui's simulator; see lanai simulate"}, true
	case strings.HasPrefix(name, "BANK"):
		r, known = reasons["AMCFG"], true
	}
	if r.verdict == Unsupported && slices.Contains([]string{"FALSE", "OFF", "NONE", "TYPE=NONE"}, value) {
		r = reason{NotNeeded, "it turns off something that lanai does not do"}
	}
	if known {
		n.drop(r.verdict, "%s", r.text)
	}
	return known
}

var reasonForMode = reason{Unsupported, "use lanai serve --monitor or lanai simulate; plain serve starts real jobs"}
