package pbsproto

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lanai/pbsproto/internal/wire"
)

// Version is a server's release.
type Version struct {
	Major, Minor, Patch int
	Text                string // its pbs_version, such as "6.1.1.1"
	// Inferred is set if Text names no release, as with "master" or "6.1-dev". A
	// connection then fills in the oldest release that has the server's job attributes.
	Inferred bool
}

// ParseVersion reads the leading numbers of text. Those that are missing are zero.
func ParseVersion(text string) Version {
	v := Version{Text: text}
	_, err := fmt.Sscanf(text, "%d.%d.%d", &v.Major, &v.Minor, &v.Patch)
	v.Inferred = err != nil
	return v
}

func (v Version) String() string { return v.Text }

// Release returns the numbers alone, such as "6.1.1".
func (v Version) Release() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch) }

// AtLeast reports whether v is the given release or a later one.
func (v Version) AtLeast(major, minor, patch int) bool {
	return slices.Compare([]int{v.Major, v.Minor, v.Patch}, []int{major, minor, patch}) >= 0
}

// Since reports whether v is the given release or a later one of the same series,
// such as 6.0. The series were kept up side by side, so 6.1.0 lacks what 6.0.4 has.
func (v Version) Since(major, minor, patch int) bool {
	return v.Major == major && v.Minor == minor && v.Patch >= patch
}

// HasJobAttr reports false for a job attribute that the release lacks.
// Asking for one would fail the whole request.
func (v Version) HasJobAttr(name string) bool {
	switch name {
	case "exec_gpus":
		return v.AtLeast(2, 5, 4)
	case "gpu_flags":
		return v.AtLeast(2, 5, 6)
	case "exec_port", "job_radix", "total_runtime", "node_exclusive", "login_node_id", "exec_mics":
		return v.AtLeast(4, 2, 0)
	case "request_version", "req_information", "cpuset_string", "memset_string":
		return v.AtLeast(6, 0, 0)
	case "L_Request":
		return v.Since(6, 0, 3) || v.AtLeast(6, 1, 2)
	case "gpus_reserved", "mics_reserved":
		return v.Since(6, 0, 4) || v.AtLeast(6, 1, 1)
	case "idle_slot_limit":
		return v.AtLeast(6, 1, 0)
	}
	return true
}

// These job attributes tell apart these releases, which are listed newest first.
var (
	telltaleAttrs    = []string{"L_Request", "gpus_reserved", "idle_slot_limit", "request_version", "exec_mics", "gpu_flags", "exec_gpus"}
	telltaleReleases = []string{"6.1.2", "6.1.1", "6.1.0", "6.0.4", "6.0.3", "6.0.0", "4.2.0", "2.5.6", "2.5.4"}
)

// inferVersion finds out which job attributes the server has. A selection by one
// that it lacks is refused even when there are no jobs.
func (c *conn) inferVersion(ctx context.Context) (Version, error) {
	var lacking []string
	for _, name := range telltaleAttrs {
		where := Attrs{{Name: name, Op: OpEQ, Value: "1"}}
		_, err := c.exchange(ctx, request{kind: wire.SelectJobs, body: where.AppendDIS(nil), expect: wire.ReplySelected})
		if errors.Is(err, CodeUnknownAttr) {
			lacking = append(lacking, name)
		} else if err != nil && c.broken { // any other refusal shows that the server knows the name
			return Version{}, err
		}
	}
	v := Version{Major: 2}
	for _, release := range telltaleReleases {
		if candidate := ParseVersion(release); !slices.ContainsFunc(lacking, candidate.HasJobAttr) {
			v = candidate
			break
		}
	}
	v.Text, v.Inferred = c.Version.Text, true
	return v, nil
}
