package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/sim"
	"lanai/sched/units"
)

type simulateOptions struct {
	configs, nodes   []string
	schedule, period string
	json             bool
}

// builtIn stands for the shipped defaults among the configurations.
const builtIn = "default"

func newSimulateCommand() *cobra.Command {
	var options simulateOptions
	cmd := &cobra.Command{
		Use:   "simulate TRACE...",
		Short: "Replay a workload under one or several configurations",
		Long: `Replay a workload through the scheduler on a virtual clock, and print how its
jobs fared under each configuration, side by side. Torque is not touched.

A trace is a Torque accounting log, an SWF log, or a CSV with the columns
job, submit, run and gpus (times in seconds), gzipped or not. Several files, or
a folder of them, are replayed as one workload.`,
		Example: `  lanai simulate /var/spool/torque/server_priv/accounting/202406*
  lanai simulate june.log.gz --config default --config new.toml
  lanai simulate jobs.csv --nodes 16:ppn=32:gpus=8:mem=256gb --schedule out.csv`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a trace, as in: lanai simulate /var/spool/torque/server_priv/accounting")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return options.run(cmd.Context(), args, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.configs, "config", nil, "a configuration `file`, or the word default; repeat it to compare (default: the shipped defaults)")
	flags.StringArrayVar(&options.nodes, "nodes", nil, "the `cluster`, as 16:ppn=32:gpus=8:mem=256gb or a Torque nodes file; repeat it to add nodes")
	flags.StringVar(&options.schedule, "schedule", "", "write each job's start to this CSV `file`")
	flags.StringVar(&options.period, "for", "", "stop after this much of the trace's `time`, such as 30d")
	flags.BoolVar(&options.json, "json", false, "print the figures as JSON")
	return cmd
}

func (o simulateOptions) run(ctx context.Context, paths []string, stdout, stderr io.Writer) error {
	var period sched.Duration
	if o.period != "" {
		var err error
		if period, err = units.ParseDuration(o.period); err != nil || period <= 0 {
			return fmt.Errorf("--for %q: give a time such as 30d or 12h", o.period)
		}
	}
	if err := o.checkSchedulePath(paths); err != nil {
		return err
	}
	variants, err := o.variants()
	if err != nil {
		return err
	}
	nodes, err := sim.ParseNodes(o.nodes)
	if err != nil {
		return err
	}
	trace, err := sim.Read(paths, nodes)
	if err != nil {
		return err
	}
	report, err := compareVariants(ctx, trace, variants, period, stderr)
	if err != nil {
		return err
	}
	if o.json {
		encoder := json.NewEncoder(stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	} else {
		err = report.WriteText(stdout)
	}
	if err != nil || o.schedule == "" {
		return err
	}
	f, err := os.Create(o.schedule)
	if err != nil {
		return err
	}
	return cmp.Or(report.WriteSchedule(f), f.Close())
}

// checkSchedulePath refuses, before the replay, a file that cannot or must not be written.
func (o simulateOptions) checkSchedulePath(traces []string) error {
	if o.schedule == "" {
		return nil
	}
	folder, err := os.Stat(filepath.Dir(o.schedule))
	if err != nil {
		return fmt.Errorf("--schedule: %w", err)
	}
	target, _ := os.Stat(o.schedule) // it need not exist
	for _, input := range slices.Concat(traces, o.configs, o.nodes) {
		if info, err := os.Stat(input); err == nil && (os.SameFile(info, target) || os.SameFile(info, folder)) {
			return fmt.Errorf("--schedule %s would write into %s, which is being read: name another place", o.schedule, input)
		}
	}
	return nil
}

func (o simulateOptions) variants() ([]sim.Variant, error) {
	if len(o.configs) == 0 {
		return []sim.Variant{{Name: builtIn, Config: conf.Default()}}, nil
	}
	baseNames := map[string]int{}
	for _, path := range o.configs {
		baseNames[filepath.Base(path)]++
	}
	var variants []sim.Variant
	for _, path := range o.configs {
		v := sim.Variant{Name: path, Config: conf.Default()}
		if baseNames[filepath.Base(path)] == 1 {
			v.Name = filepath.Base(path)
		}
		if path == "" {
			return nil, errors.New("--config is empty: name a file, or write default")
		}
		if path != builtIn {
			var err error
			if v.Config, err = conf.Load(path); err != nil {
				return nil, err
			}
		}
		variants = append(variants, v)
	}
	return variants, nil
}

// compareVariants replays the variants at once, as far as there are processors.
func compareVariants(ctx context.Context, trace *sim.Trace, variants []sim.Variant, period sched.Duration, stderr io.Writer) (*sim.Report, error) {
	var done atomic.Int64
	if f, isFile := stderr.(*os.File); isFile && term.IsTerminal(int(f.Fd())) {
		defer showReplayProgress(f, &done, len(variants)*len(trace.Jobs))()
	}
	runs := make([]*sim.Run, len(variants))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, v := range variants {
		group.Go(func() (err error) {
			counted := 0
			runs[i], err = v.Replay(ctx, trace, sim.Options{For: period, Progress: func(over int) {
				done.Add(int64(over - counted))
				counted = over
			}})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return sim.NewReport(trace, runs), nil
}

// showReplayProgress keeps one line up to date, from half a second on until stop is called.
func showReplayProgress(w io.Writer, done *atomic.Int64, total int) (stop func()) {
	quit, gone := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(gone)
		ticker := time.NewTicker(500 * time.Millisecond)
		defer ticker.Stop()
		for line := ""; ; {
			select {
			case <-ticker.C:
				n := done.Load()
				line = fmt.Sprintf("Replaying: %d%% (%d of %d jobs)", 100*n/int64(total), n, total)
				fmt.Fprint(w, "\r"+line)
			case <-quit:
				if line != "" {
					fmt.Fprint(w, "\r"+strings.Repeat(" ", len(line))+"\r")
				}
				return
			}
		}
	}()
	return func() {
		close(quit)
		<-gone
	}
}
