package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"lanai/sched/gpu"
	"lanai/sched/gpu/collect"
)

func newGPUReportCommand() *cobra.Command {
	collector := collect.New()
	var asJSON, asTable bool
	var forget []int
	cmd := &cobra.Command{
		Use:   "gpu-report",
		Short: "Report this node's GPUs, for the MOM's $varattr",
		Long: `Report this node's GPUs: model, memory, mode, use, processes and health.

The plain output is one line for the scheduler. To send it there, add this to
mom_priv/config on each node and restart pbs_mom:

    $varattr 30 /usr/local/bin/lanai gpu-report

A node with no driver reports no GPUs. A broken or hung driver is reported as a
fault. The exit status is 0 whenever a report was printed.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if collector.Wait <= 0 {
				return errors.New("--timeout must be more than zero")
			}
			for _, index := range forget {
				if err := collector.Forget(index); err != nil {
					return err
				}
			}
			report, err := collector.Report()
			switch out := cmd.OutOrStdout(); {
			case err != nil:
				return err
			case asJSON:
				return writeGPUReportJSON(out, report)
			case asTable, len(forget) > 0:
				return writeGPUReportTable(out, report)
			default:
				_, err = fmt.Fprintln(out, report.Varattr())
				return err
			}
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	flags.BoolVar(&asTable, "table", false, "print a table")
	flags.IntSliceVar(&forget, "forget", nil, "drop the remembered fault of the GPU with this `index` in the table")
	flags.DurationVar(&collector.Wait, "timeout", collector.Wait, "how long to wait for the driver before printing the last report")
	flags.StringVar(&collector.Dir, "cache-dir", collector.Dir, "private `folder` for the last report and the remembered faults")
	cmd.MarkFlagsMutuallyExclusive("json", "table")
	return cmd
}

func writeGPUReportJSON(out io.Writer, report gpu.Report) error {
	type namedDevice struct {
		gpu.Device
		Models []string `json:"models,omitempty"`
	}
	devices := make([]namedDevice, len(report.Devices))
	for i, d := range report.Devices {
		devices[i] = namedDevice{d, d.ModelNames()}
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		gpu.Report
		Devices []namedDevice `json:"gpus"`
	}{report, devices})
}

func writeGPUReportTable(out io.Writer, report gpu.Report) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	readAt := report.Time.Format(time.DateTime)
	switch {
	case report.Fault != "":
		fmt.Fprintf(table, "Driver fault at %s: %s\n", readAt, report.Fault)
	case len(report.Devices) == 0 && report.Driver == "":
		fmt.Fprintln(table, "No GPUs: this node has no NVIDIA driver.")
	case len(report.Devices) == 0:
		fmt.Fprintf(table, "No GPUs: driver %s finds none.\n", report.Driver)
	default:
		fmt.Fprintf(table, "Driver %s, read at %s\n", cmp.Or(report.Driver, "unknown"), readAt)
	}
	if len(report.Devices) > 0 {
		fmt.Fprintln(table, "GPU\tPCI\tMINOR\tSOCKET\tNVLINK\tSWITCH\tPRODUCT\tMODEL\tMEMORY\tUSED\tMODE\tMIG\tUSE\tPROCESSES\tHEALTH")
	}
	for _, d := range report.Devices {
		fmt.Fprintln(table, strings.Join(gpuReportRow(d), "\t"))
	}
	return table.Flush()
}

func gpuReportRow(d gpu.Device) []string {
	const unknown = "-"
	amount := func(n int, unit string) string {
		if n == gpu.Unknown {
			return unknown
		}
		return fmt.Sprint(n, unit)
	}
	mig, processes, health := "off", amount(d.Processes, ""), cmp.Or(string(d.Health), "unknown")
	if d.MIG {
		mig = "on"
	}
	if d.Processes > 0 {
		processes = d.DescribeProcesses()
	}
	if d.Cause != "" {
		health += ": " + d.Cause
	}
	return []string{
		amount(d.Index, ""), cmp.Or(d.PCI, unknown), amount(d.Minor, ""), amount(d.Socket, ""),
		amount(cmp.Or(d.NVLink, gpu.Unknown), ""), amount(cmp.Or(d.Switch, gpu.Unknown), ""),
		cmp.Or(d.Product, unknown), cmp.Or(strings.Join(d.ModelNames(), " "), unknown),
		amount(cmp.Or(d.MemoryMiB, gpu.Unknown), " MiB"), amount(d.MemoryUsedMiB, " MiB"),
		cmp.Or(string(d.Mode), unknown), mig, amount(d.Use, "%"), processes, health,
	}
}
