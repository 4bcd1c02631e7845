package sched

import "time"

// Policy is how a site wants its cluster scheduled. Start from [DefaultPolicy].
type Policy struct {
	Priority   PriorityPolicy
	Fairshare  FairsharePolicy
	Backfill   BackfillPolicy
	Placement  PlacementPolicy
	Preemption PreemptionPolicy
	Cluster    []Named // resources of the whole cluster, such as licences
	Standing   []*Standing
	// Rules holds the settings of users, groups, accounts, queues and QOS. The
	// name Everyone stands for each that has no value of its own.
	Rules map[Credential]*Rule
	Zone  *time.Location // of standing reservations and of times in explanations
}

// Clock writes a time as explanations show it, by the site's clock.
func (p *Policy) Clock(t Time) string {
	return time.Unix(int64(t), 0).In(p.Zone).Format("Mon Jan 2 15:04:05")
}

// Weight scales one term of the priority. A Cap above zero bounds the term from
// above before it is scaled.
type Weight struct{ Weight, Cap float64 }

// Of returns the points that a value is worth.
func (w Weight) Of(value float64) float64 {
	if w.Cap > 0 && value > w.Cap {
		value = w.Cap
	}
	return w.Weight * value
}

// PriorityPolicy weighs the four components of a job's priority:
//
//	component = min(Cap, sum of factor.Weight × min(factor.Cap, value))
//	priority  = sum of Weight × component
//
// With Wait weighing 1, a point is worth a minute of waiting.
type PriorityPolicy struct {
	// The Priority in the rule of each credential.
	Credential                       Weight
	User, Group, Account, Queue, QOS Weight

	// How far each credential is below its share; see FairsharePolicy.Curve.
	Fairshare                                                 Weight
	UserShare, GroupShare, AccountShare, QueueShare, QOSShare Weight

	Service   Weight
	Wait      Weight // minutes eligible
	Expansion Weight // (time eligible + walltime) / max(walltime, ShortestWalltime)

	Size        Weight
	Nodes       Weight
	Cores       Weight
	GPUs        Weight
	Memory      Weight // MB
	Equivalents Weight // cluster cores × the largest part of the cluster's cores, memory or GPUs asked for
	Walltime    Weight // seconds
	CoreSeconds Weight
	Smallness   Weight // halvings of equivalents × walltime below one core-year

	ShortestWalltime Duration
	// AtLeastOne raises lower priorities to 1, so that those jobs go in order of arrival.
	AtLeastOne bool
}

// ShareWeights returns the fairshare weights in the order of Kinds.
func (p *PriorityPolicy) ShareWeights() []Weight {
	return []Weight{p.UserShare, p.GroupShare, p.AccountShare, p.QueueShare, p.QOSShare}
}

// Curve turns a credential's target and its part of the usage into a priority term.
type Curve string

// The curves. Each gives 0 on target and more below it.
const (
	CurveBounded    Curve = "bounded"    // 2^(1 − used/target) − 1, from −1 to 1
	CurveDifference Curve = "difference" // target − used, in percentage points
	CurveRatio      Curve = "ratio"      // 1 − used/target
)

// FairsharePolicy says how usage is charged and forgotten.
type FairsharePolicy struct {
	Window  Duration // windows begin at multiples of this since the epoch
	Windows int      // how many count, the current one included
	Decay   float64  // each counts this much of the one after it
	Curve   Curve
	// UsersWithin is Group or Account to make users share within it, else empty.
	UsersWithin Kind
	// ChargeMemory makes a job pay for its part of a node's memory, in that node's
	// cores, where that is more than the cores that it holds.
	ChargeMemory bool
	// GPURates gives the cost of a GPU in cores, by model. Without one a GPU costs
	// its part of its node's cores. The first that matches counts; Everyone matches all.
	GPURates []GPURate
}

// GPURate is the cost of a GPU model, in cores.
type GPURate struct {
	Model string
	Cores float64
}

// BackfillOrder says which jobs are tried first behind the promised ones.
type BackfillOrder string

// The orders.
const (
	BackfillSmallest BackfillOrder = "smallest" // small and overdue jobs first, with fairshare and credentials counted
	BackfillPriority BackfillOrder = "priority"
	BackfillOff      BackfillOrder = "off" // nothing passes a job that cannot start
)

// BackfillPolicy says how far small jobs may pass large ones.
type BackfillPolicy struct {
	Order BackfillOrder
	Depth int // promises for each node pool
	// Slack is how much later than its earliest start a job is promised. It lets
	// short jobs through gaps that would otherwise stay empty.
	Slack Duration
}

// Strategy chooses among the nodes that could take a task.
type Strategy string

// The strategies. All but FirstFit leave GPU nodes, scarce GPU models and
// large-memory nodes for last.
const (
	Pack      Strategy = "pack"
	Spread    Strategy = "spread"
	LeastLoad Strategy = "load"
	FirstFit  Strategy = "first"
)

// PlacementPolicy says where jobs go.
type PlacementPolicy struct {
	Strategy Strategy
	Access   Access // the least that any job gets
	// What each idle GPU keeps from jobs that use no GPU.
	KeepCores  int64
	KeepMemory Bytes
	// NodeSets are properties that mark like hardware: a job's nodes all have the
	// same one, or all have none.
	NodeSets []string
	// MixNodeSets lets a job span sets when no single one can start it.
	MixNodeSets bool
}

// PreemptMode is what happens to a job that must make way.
type PreemptMode string

// The modes. A job that cannot safely be suspended is requeued, and one that
// is not rerunnable is never requeued.
const (
	PreemptOff     PreemptMode = "off"
	PreemptRequeue PreemptMode = "requeue"
	PreemptCancel  PreemptMode = "cancel"
	PreemptSuspend PreemptMode = "suspend"
)

// PreemptionPolicy says how preemptors displace preemptible jobs.
type PreemptionPolicy struct {
	Mode       PreemptMode
	MinRunTime Duration // a job is safe until it has run this long
}

// Off reports whether nothing is ever preempted.
func (p *PreemptionPolicy) Off() bool { return p.Mode == PreemptOff || p.Mode == "" }

// StrongShareWeight is the default weight for a kind of credential in which the
// site has set shares or targets: enough to deliver them under constant demand.
const StrongShareWeight = 300_000

// DefaultPolicy returns the policy of a site that has configured nothing.
func DefaultPolicy() *Policy {
	one := Weight{Weight: 1}
	return &Policy{
		Priority: PriorityPolicy{
			Credential: one, User: one, Group: one, Account: one, Queue: one, QOS: one,
			Fairshare: one, UserShare: Weight{Weight: 360},
			Service: one, Wait: one,
			Size: one, Smallness: Weight{Weight: 300},
			ShortestWalltime: 2 * Minute,
		},
		Fairshare:  FairsharePolicy{Window: Day, Windows: 14, Decay: 0.8, Curve: CurveBounded, ChargeMemory: true},
		Backfill:   BackfillPolicy{Order: BackfillSmallest, Depth: 1, Slack: 2 * Hour},
		Placement:  PlacementPolicy{Strategy: Pack, Access: Shared, KeepCores: 1, KeepMemory: 4 * GB},
		Preemption: PreemptionPolicy{Mode: PreemptOff, MinRunTime: 5 * Minute},
		Rules:      map[Credential]*Rule{},
		Zone:       time.UTC,
	}
}
