//go:build nvml && cgo && linux

// Probe reads a node's GPUs through NVML and saves the report in a folder.
// NVML cannot be loaded into a static program, so lanai carries this small
// dynamically linked one and runs it as a child.
//
//	probe FOLDER TIME-LIMIT
//
// It exits with 0 once it has saved a report, even of a fault, and with 1 if it
// could not. Any other end is the driver's doing.
//
// It builds only with the tag nvml, which keeps it out of "go test ./...": go-nvml
// wraps NVML's deprecated functions too, and the C compiler warns of each unless
// CGO_CFLAGS has -Wno-deprecated-declarations. Package collect builds and tests it.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"lanai/sched/gpu"
	"lanai/sched/gpu/cache"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: probe FOLDER TIME-LIMIT")
	}
	limit, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	began := time.Now()
	read, counts := make(chan gpu.Report), map[string]cache.ECC{}
	go func() { read <- readNode(counts) }()
	select {
	case report := <-read:
		report.Source, report.Time = gpu.FromProbe, began
		if err := cache.Remember(args[0], report, counts); err != nil {
			return err
		}
		return cache.Save(args[0], report)
	case <-time.After(limit):
		return cache.Save(args[0], gpu.Hung(time.Now(), limit))
	}
}
