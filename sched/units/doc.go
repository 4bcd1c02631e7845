// Package units reads and writes the values that people type and read:
// durations, sizes, host lists, counts, and text that is safe to print. It
// imports nothing else of lanai's, so that every other package may import it.
//
// Torque's own spellings of sizes and durations differ from these, and are read
// in sched/torque/request.
package units
