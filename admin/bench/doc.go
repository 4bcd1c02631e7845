// Package bench measures the release build of lanai beside its peers.
// docs/performance.md has the current figures, and says what each figure includes.
//
// "make bench" runs everything, and "make bench BENCH=Reaction" one part. Each
// benchmark takes its own samples, so it is run with -benchtime=1x. A table is
// printed at the end, with each figure beside its peer's and beside the target
// that the benchmark sets for it. A missed target fails nothing.
//
//	LANAI_BINARY     the program to measure
//	TORQUE_PREFIXES  as for package pbslab; the first is used, with its pbs_sched
//	TORQUE_LAB       as for package pbslab
//	MAUI_PREFIX      an installed Maui, built against that Torque
//
// A benchmark that lacks one of these skips, and says so.
package bench
