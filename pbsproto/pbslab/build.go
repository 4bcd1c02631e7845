package pbslab

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Build is an installed copy of Torque, with the options that it was configured with.
type Build struct {
	Prefix  string
	Home    string // the server home, as the cluster sees it
	Cgroups bool
	NVML    bool // its MOMs ask NVIDIA's library for their GPUs
	Munge   bool
	Boards  bool // its nodes are NUMA boards, named such as n001-0
}

// Plain reports whether the build runs on a host of any kind. The others need FAKE_HOST.
func (b Build) Plain() bool { return !b.Cgroups && !b.NVML && !b.Boards }

// Filters for Options.Builds.
func AnyBuild(Build) bool        { return true }
func PlainBuild(b Build) bool    { return b.Plain() }
func CgroupBuild(b Build) bool   { return b.Cgroups }
func PackagedBuild(b Build) bool { return b.Boards }

// Prefixes returns the installed copies of Torque that are plain, or skips the test.
func Prefixes(t testing.TB) []string {
	t.Helper()
	return PrefixesOf(t, PlainBuild)
}

// PrefixesOf is Prefixes for the builds of any one kind.
func PrefixesOf(t testing.TB, wanted func(Build) bool) []string {
	t.Helper()
	prefixes := filepath.SplitList(os.Getenv("TORQUE_PREFIXES"))
	if len(prefixes) == 0 {
		t.Skip("needs real Torque: set TORQUE_PREFIXES and TORQUE_LAB")
	}
	prefixes = slices.DeleteFunc(prefixes, func(prefix string) bool { return !wanted(buildAt(t, prefix)) })
	if len(prefixes) == 0 {
		t.Skip("needs a kind of Torque build that TORQUE_PREFIXES does not list")
	}
	return prefixes
}

// buildAt asks the pbs_server in prefix how it was configured.
func buildAt(t testing.TB, prefix string) Build {
	t.Helper()
	cmd := exec.Command(filepath.Join(prefix, "sbin", "pbs_server"), "--about")
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+filepath.Join(prefix, "lib")+":"+filepath.Join(os.Getenv("FAKE_HOST"), "lib"))
	out, err := cmd.CombinedOutput()
	about := string(out)
	_, home, found := strings.Cut(about, "erverhome:") // only 2.5 begins it in lower case
	if !found {
		t.Fatalf("%s does not name its home: %v\n%s", cmd, err, about)
	}
	home, _, _ = strings.Cut(home, "\n")
	return Build{
		Prefix: prefix, Home: strings.TrimSpace(home),
		Cgroups: strings.Contains(about, "--enable-cgroups"),
		NVML:    strings.Contains(about, "--with-nvml-lib"),
		Munge:   strings.Contains(about, "--enable-munge-auth"),
		Boards:  strings.Contains(about, "--enable-numa-support"),
	}
}

// environment returns the settings with which the lab's script starts this build.
func (b Build) environment(t testing.TB, o Options) []string {
	t.Helper()
	nodes, layout := slices.Clone(o.Nodes), []string{}
	if b.Boards {
		for board := range max(o.Boards, 1) {
			layout = append(layout, "nodes="+strconv.Itoa(board))
		}
		for i := range nodes {
			nodes[i] += " num_node_boards=" + strconv.Itoa(len(layout)) + gpusOfBoards(nodes[i], len(layout))
		}
	}
	var fakeHost, munge string
	if !b.Plain() {
		if fakeHost = os.Getenv("FAKE_HOST"); fakeHost == "" {
			t.Skipf("%s needs sockets, cgroups or GPUs: set FAKE_HOST", b.Prefix)
		}
	}
	if b.Munge {
		if _, err := exec.LookPath("munged"); err != nil {
			t.Skipf("%s needs munged", b.Prefix)
		}
		munge = "1"
	}
	return []string{
		"NODES=" + strings.Join(nodes, "\n"), "MOM_CONFIG=" + o.MOMConfig, "MOM_LAYOUT=" + strings.Join(layout, "\n"),
		"TORQUE_HOME=" + b.Home, "FAKE_HOST=" + fakeHost, "MUNGE=" + munge,
	}
}

// gpusOfBoards returns the setting that divides a node's GPUs evenly. Without it, 6.1 gives the boards none.
func gpusOfBoards(node string, boards int) string {
	var gpus int
	if _, rest, _ := strings.Cut(node, " gpus="); rest != "" {
		gpus, _ = strconv.Atoi(strings.Fields(rest)[0])
	}
	if gpus == 0 {
		return ""
	}
	return " numa_gpu_node_str=" + strings.Join(slices.Repeat([]string{strconv.Itoa(gpus / boards)}, boards), ",")
}
