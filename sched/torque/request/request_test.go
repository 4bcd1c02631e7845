package request

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"lanai/sched"
)

var site = &Site{Hosts: map[string]Platform{"n1": {OS: "linux"}, "n2": {OS: "linux", Arch: "arm"}}, CountsDisk: true}

// describe writes a request in one line.
func describe(p Parsed) string {
	var parts []string
	for _, part := range p.Request.Parts {
		text := fmt.Sprintf("%d x %s", part.Tasks, part.Task)
		if part.Packed {
			text += " packed"
		}
		if part.Host != "" {
			text += " on " + part.Host
		}
		if len(part.Properties) > 0 {
			text += fmt.Sprint(" ", part.Properties)
		}
		parts = append(parts, text)
	}
	text, r := strings.Join(parts, " + "), p.Request
	for _, extra := range [][2]any{
		{"walltime", int64(r.Walltime)}, {"named", r.Named}, {"features", r.Features}, {"gpumem", r.GPUMemory}, {"hosts", r.Hosts},
		{"avoid", r.AvoidHosts}, {"sets", r.NodeSets}, {"partition", r.Partition}, {"reservation", r.Reservation},
		{"partitions", r.Partitions}, {"any reservation", r.AnyReservation}, {"signal", p.Signal.Name}, {"before", int64(p.Signal.Before)}, {"depends", p.Depends},
		{"access", r.Access}, {"qos", p.QOS}, {"mode", p.Mode}, {"reset", p.Reset},
	} {
		if value := fmt.Sprint(extra[1]); value != "" && value != "0" && value != "[]" && value != "false" {
			text += fmt.Sprintf("; %s %s", extra[0], value)
		}
	}
	return text
}

var honoured = map[string]string{
	"":                                           "1 x 1 core",
	"nodes=2:ppn=8:gpus=4,walltime=4:00:00":      "2 x 8 cores, 4 GPUs; walltime 14400",
	"nodes=1:gpus=1:ib:ppn=2:shared":             "1 x 2 cores, 1 GPU [ib]; mode shared",
	"nodes=5:ppn=1:gpus=1:shared:gtxtitan":       "5 x 1 core, 1 GPU [gtxtitan]; mode shared",
	"nodes=1:gpus=1:exclusive_process:reseterr":  "1 x 1 core, 1 GPU; mode exclusive_process; reset true",
	"nodes=n1:ppn=2+1:ppn=3:n2+ib":               "1 x 2 cores on n1 + 1 x 3 cores on n2 + 1 x 1 core [ib]",
	"nodes=1+2:ppn=2#ib#excl":                    "1 x 1 core [ib] + 2 x 2 cores [ib]; access exclusive",
	"nodes=1:gpus=0":                             "1 x 1 core",
	"procs=10":                                   "10 x 1 core packed",
	"procs=10,nodes=1":                           "10 x 1 core packed",
	"procs=10,nodes=1:ppn=1":                     "10 x 1 core packed",
	"nodes=2 x=NMATCHPOLICY:EXACTNODE":           "2 x 1 core",
	"x=FLAGS:RESTARTABLE:DEDICATEDNODE":          "1 x 1 core; access exclusive",
	"procs=3,nodes=2:ppn=4":                      "2 x 4 cores + 3 x 1 core packed",
	"procs=8,tpn=2,pmem=1gb":                     "4 x 2 cores, 2gb memory",
	"nodes=32,tpn=1,gpus=1:shared":               "32 x 1 core, 1 GPU; mode shared",
	"ncpus=4":                                    "1 x 4 cores",
	"ncpus=4,nodes=1":                            "1 x 4 cores",
	"ncpus=1,nodes=2:ppn=20":                     "2 x 20 cores",
	"gres=gpus:4:gtxtitan:docker:shared":         "1 x 1 core, 4 GPUs [gtxtitan docker]; mode shared",
	"procs=8,gres=gpus:1:shared":                 "8 x 1 core, 1 GPU packed; mode shared",
	"nodes=2:ppn=4,gpus=1":                       "2 x 4 cores, 1 GPU",
	"nodes=1:gpus=2+1:ppn=4,gpus=2":              "1 x 1 core, 2 GPUs + 1 x 4 cores",
	"nodes=4,mem=100gb":                          "4 x 1 core, 25gb memory",
	"nodes=1:ppn=3,mem=4gb":                      "1 x 3 cores, 4gb memory",
	"nodes=1:ppn=3+1,mem=4gb,pmem=512mb":         "1 x 3 cores, 3gb memory + 1 x 1 core, 1gb memory",
	"nodes=1:ppn=2,mem=1gb,pmem=1gb":             "1 x 2 cores, 2gb memory",
	"nodes=2:ppn=2,vmem=8gb,pvmem=1gb,file=1gb":  "2 x 2 cores, 4gb virtual memory, 2gb disk",
	"x=DMEM:512;DDISK:1024":                      "1 x 1 core, 512mb memory, 1gb disk",
	"gres=cuda,software=matlab+2":                "1 x 1 core; named [{cuda 1} {matlab 2}]",
	"gres=a:2+b%c+3 -W x=GRES:a+4,d":             "1 x 1 core; named [{a 4} {b 1} {c 3} {d 1}]",
	"cuda=2":                                     "1 x 1 core; named [{cuda 2}]",
	"feature=a:b -W x=FEATURE:c":                 "1 x 1 core; features [a b c]",
	"feature=a100|v100":                          "1 x 1 core; sets [a100 v100]",
	"nodes=1:gpus=1+1 x=GPUMODEL:A100;GPUMEM:40": "1 x 1 core, 1 GPU [a100] + 1 x 1 core; gpumem 40gb",
	"gpus=1 x=gpumodel:a100|h100":                "1 x 1 core, 1 GPU; sets [a100 h100]",
	"qos=high,advres=mine.0,partition=gpu":       "1 x 1 core; partition gpu; reservation mine.0; qos high",
	"-W x=QOS:high;FLAGS:PREEMPTOR,ADVRES:b.0":   "1 x 1 core; reservation b.0; qos high",
	"naccesspolicy=singleuser":                   "1 x 1 core; access user",
	"-n -W x=NACCESSPOLICY:SHARED":               "1 x 1 core; access exclusive",
	"-Wx='HOSTLIST:n1,n2'":                       "1 x 1 core; hosts [n1 n2]",
	"x=NODESET=ONEOF:FEATURE:a:b":                "1 x 1 core; sets [a b]",
	"x=excludenodes:a:b;SID:Moab;SJID:Moab.9":    "1 x 1 core; avoid [a b]",
	"arch=arm,opsys=linux,cput=10,nice=5":        "1 x 1 core; avoid [n1]",
	"walltime=1 -l walltime=2":                   "1 x 1 core; walltime 2",

	"x=GRES:cuda@2":                               "1 x 1 core; named [{cuda 2}]",
	"walltime=600,signal=15@120":                  "1 x 1 core; walltime 600; signal 15; before 120",
	"walltime=600,signal=usr1@5:00":               "1 x 1 core; walltime 600; signal SIGUSR1; before 300",
	"walltime=600,signal=@90":                     "1 x 1 core; walltime 600; signal SIGTERM; before 90",
	"walltime=600 x=SIGNAL:SIGHUP":                "1 x 1 core; walltime 600; signal SIGHUP; before 60",
	"partition=a:b":                               "1 x 1 core; partitions [a b]",
	"x=PARTITION:a:ALL":                           "1 x 1 core",
	"procs=3,naccesspolicy=singletask":            "3 x 1 core; access exclusive",
	"procs=3 x=FLAGS:NASINGLETASK":                "3 x 1 core; access exclusive",
	"naccesspolicy=uniqueuser":                    "1 x 1 core; access distinct users",
	"x=FLAGS:ADVRES":                              "1 x 1 core; any reservation true",
	"x=ADVRES":                                    "1 x 1 core; any reservation true",
	"x=NODESET:ONEOF:FEATURES:a:b":                "1 x 1 core; sets [a b]",
	"x=HOSTLIST:n1+n2^":                           "1 x 1 core; hosts [n1 n2]",
	"depend=afterany:7.head:8[2]":                 "1 x 1 core; depends [{has ended 7} {has ended 8[2]}]",
	"x=DEPEND:Moab.7,after:8":                     "1 x 1 core; depends [{has succeeded 7} {has started 8}]",
	"nodes=nodes=2:ppn=3":                         "2 x 3 cores",
	"nodes=nodes=1:ppn=1,procs=3":                 "3 x 1 core packed",
	"select=1:ncpus=2:mem=4gb":                    "1 x 2 cores, 4gb memory",
	"select=2:mpiprocs=4:ngpus=1+host=n1,nodes=1": "2 x 4 cores, 1 GPU packed + 1 x 1 core on n1",
	"size=1,mics=0":                               "1 x 1 core",
	"procs=5,tpn=2":                               "2 x 2 cores + 1 x 1 core",
	"nodes=2,tpn=4":                               "1 x 2 cores",
	"nodes=2:ppn=4,tpn=2":                         "2 x 4 cores",
	"size=6":                                      "6 x 1 core packed",
	"x=PROCS:6":                                   "6 x 1 core packed",
	"nodes=3:ppn=2 x=MFEATURE:io;MMEM:>=512":      "1 x 2 cores, 512mb memory [io] + 2 x 2 cores",

	"-L tasks=2:lprocs=2:gpus=1:default:memory=1GB -L tasks=4:maxtpn=2:feature=ib": "2 x 2 cores, 1 GPU, 1gb memory packed + 2 x 2 cores [ib]; mode default",
	"-L tasks=2:place=node":                 "2 x 1 core; access exclusive",
	"-L tasks=1:lprocs=14:place=numanode=1": "1 x 14 cores packed",
}

func TestHonoured(t *testing.T) {
	for text, want := range honoured {
		if p, err := ParseText(text, site); err != nil || describe(p) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", text, describe(p), err, want)
		}
	}
}

var refused = map[string]string{
	"nodes=1000000000":                         "limit of 10000000",
	"nodes=10000000:ppn=1000000":               "limit of 10000000 cores",
	"nodes=99999999999999999999":               "limit",
	"procs=10000000,pmem=60000tb":              "limit of 65536tb",
	"mem=99999999pb":                           "limit",
	"nodes=0":                                  "at least 1",
	"nodes=1:ppn=two":                          `"two" is not a whole number`,
	"nodes=1:mics=1":                           `cannot honour "mics=1"`,
	"nodes=1+":                                 "not a plain name",
	"nodes=n1:n2":                              "two hosts",
	"nodes=1:gpus=1:shared+1:gpus=1:exclusive": "one mode",
	"nodes=1:gpus=2,gpus=1":                    "contradicts",
	"nodes=2,ncpus=8":                          "ncpus=8",
	"mem=1.5gb":                                "not a size",
	"walltime=soon":                            "not a time",
	"x=GPUMEM:40gb":                            "no GPU",
	"x=WHATEVER:1":                             "x=WHATEVER:1: lanai does not know",
	"x=FLAGS:ADVRES:a/b,ADVRES:c":              "one name",
	"x=HOSTLIST:n1*":                           "not a plain name",
	"x=NODESET:a":                              "ONEOF",
	"naccesspolicy=alone":                      "singlejob",
	"partition=gpu:nodes=1:ppn=9":              "not a plain name",
	"signal=suspend@60":                        "does not know this signal",
	"signal=0@60":                              "does not know this signal",
	"signal=15@soon":                           "not a time",
	"depend=before:12":                         "-W depend=",
	"depend=afterok":                           "id is needed",
	"select=1:ncpus=2:model=ivy":               `cannot honour "model=ivy"`,
	"select=0":                                 "at least 1",
	"reqattr=matlab":                           "cannot honour",
	"mppwidth=8":                               "cannot honour",
	"arch=vax":                                 "no node",
	"nodes=2 -L tasks=1":                       "cannot be combined",
	"-L tasks=1:lprocs=all":                    "lprocs=all",
	"-L lprocs=1":                              "tasks=",
	"nodes":                                    "name=value",
	"-q batch":                                 "not one of",
	"feature=\x1b[2J":                          "feature=?[2J",
	"nodes=" + strings.Repeat("1+", 20000) + "1": "limit of 10000 parts",
	"feature=" + strings.Repeat("a", MaxLength):  "longer than",
}

func TestRefused(t *testing.T) {
	for text, want := range refused {
		if _, err := ParseText(text, site); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 400 {
			t.Errorf("%.60s: got %.500v, want %q", text, err, want)
		}
	}
}

func TestWhatOnlyAServerGives(t *testing.T) {
	info := []Setting{{"task_count.0", "2"}, {"lprocs.0", "4"}, {"memory.0", "1048576kb"}, {"total_memory.0", "2097152kb"}}
	for _, test := range []struct {
		spec Spec
		want string
	}{
		{Spec{Resources: []Setting{{"procs", "3"}, {"nodes", "1:ppn=2:ib"}, {"nodect", "1"}}, Defaults: Defaults{Nodes: "1:ppn=2:ib"}}, "3 x 1 core packed; features [ib]"},
		{Spec{Resources: []Setting{{"gres", "gpus:1"}, {"nodes", "1:gpus=2"}}, Defaults: Defaults{Gres: "gpus:1"}}, "1 x 1 core, 2 GPUs"},
		{Spec{Resources: []Setting{{"gres", "gpus:1"}, {"nodes", "2"}}, Defaults: Defaults{Gres: "gpus:1"}}, "2 x 1 core, 1 GPU"},
		{Spec{Resources: []Setting{{"ncpus", "4"}, {"nodes", "2"}}, Defaults: Defaults{CPUs: "4"}}, "2 x 1 core"},
		{Spec{Tasks: "-L tasks=2", TaskInfo: info}, "2 x 4 cores, 1gb memory packed"},
		{Spec{Tasks: TasksText(info)}, "2 x 4 cores, 1gb memory packed"},
		{Spec{Resources: []Setting{{"file", "1gb"}}, Extension: " QOS:a ;\tADVRES:b\r"}, "1 x 1 core; reservation b; qos a"},
	} {
		if p, err := Parse(test.spec, &Site{}); err != nil || describe(p) != test.want {
			t.Errorf("%v: got %s, %v; want %s", test.spec, describe(p), err, test.want)
		}
	}
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]sched.Bytes{"0": 0, "100": 100, "2w": 16, "2336kb": 2336 * sched.KB, "300GB": 300 * sched.GB, "4g": 4 * sched.GB, "1mw": 8 * sched.MB, "1pb": 1024 * sched.TB} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "gb", "-1", "1gbb", "1kg", "1 gb"} {
		if _, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) succeeded", text)
		}
	}
	for text, want := range map[string]sched.Duration{"90": 90, "1:30": 90, "100:00:00": 360000, "1:00:00:01": 86401, "1.9": 1, "99999999999999999999:0:0": sched.Endless} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %d, %v", text, got, err)
		}
	}
}

func TestHeld(t *testing.T) {
	slot := func(node string, cores, gpus int64, memory sched.Bytes) sched.Slot {
		return sched.Slot{Node: node, Held: sched.Resources{Cores: cores, GPUs: gpus, Memory: memory * sched.GB}}
	}
	for _, test := range []struct {
		request, hosts, gpus string
		want                 sched.Placement
	}{
		{"nodes=2:ppn=2:gpus=1,mem=8gb", "b/1+b/0+a/1+a/0", "b-gpu/2+a-gpu/0", sched.Placement{slot("b", 2, 1, 4), slot("a", 2, 1, 4)}},
		{"procs=6,pmem=1gb", "a/0-1,4-5+b/1,3", "", sched.Placement{slot("a", 4, 0, 4), slot("b", 2, 0, 2)}},
		{"nodes=1:gpus=2", "a/0", "", sched.Placement{slot("a", 1, 0, 0)}},
		{"ncpus=4,mem=8gb", "a/0", "", sched.Placement{slot("a", 1, 0, 8)}},
		{"nodes=1", "my-gpu/0+my-gpu/1", "my-gpu-gpu/1+my-gpu-gpu/1", sched.Placement{slot("my-gpu", 2, 1, 0)}},
		{"-L tasks=1:memory=9gb -L tasks=2:memory=1gb", "a/0+b/0-1", "", sched.Placement{slot("a", 1, 0, 9), slot("b", 2, 0, 2)}},
	} {
		p, _ := ParseText(test.request, nil)
		if diff := cmp.Diff(test.want, Held(&p.Request, test.hosts, ParseGPUs(test.gpus))); diff != "" {
			t.Errorf("%s on %s: %s", test.request, test.hosts, diff)
		}
	}
}

func TestPresumedAddsUpToTheRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string, least int) int { return rapid.IntRange(least, 9).Draw(t, name) }
		p, err := ParseText(fmt.Sprintf("nodes=%d:ppn=%d:gpus=%d+%d,mem=%dgb", draw("nodes", 1), draw("ppn", 1), draw("gpus", 0), draw("more", 1), draw("mem", 0)), nil)
		if err != nil {
			t.Fatal(err)
		}
		var hosts []string
		for i := range draw("hosts", 1) {
			hosts = append(hosts, fmt.Sprintf("n%d/0-%d", i, draw("last", 0)))
		}
		got, want := Presumed(&p.Request, strings.Join(hosts, "+")).Total(), p.Request.Total()
		if got.GPUs != want.GPUs || got.Memory != want.Memory {
			t.Fatalf("holds %s of %s", got, want)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, texts := range []map[string]string{honoured, refused} {
		for text := range texts {
			if len(text) < 200 {
				f.Add(text, "a/0-3,5+b/1", "a-gpu/0+c-gpu/1")
			}
		}
	}
	f.Fuzz(func(t *testing.T, text, hosts, gpus string) {
		p, _ := ParseText(text, site)
		total := p.Request.Total()
		if total.Cores < 1 || total.Cores > sched.MaxTasks || total.GPUs < 0 || total.Memory < 0 || total.Memory > sched.MaxJobSize {
			t.Fatalf("asks for %s", total)
		}
		for _, part := range p.Request.Parts {
			if part.Tasks < 1 || part.Task.Cores < 1 || part.Task.Cores > sched.MaxTaskCount {
				t.Fatalf("has the part %+v", part)
			}
		}
		for _, slot := range append(Held(&p.Request, hosts, ParseGPUs(gpus)), Presumed(&p.Request, hosts)...) {
			if held := slot.Held; min(held.Cores, held.GPUs) < 0 || min(held.Memory, held.Swap, held.Disk) < 0 || held.Memory > total.Memory {
				t.Fatalf("holds %s of %s", held, total)
			}
		}
	})
}
