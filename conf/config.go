// Package conf reads lanai.toml into a validated [Config]. It reads that one file and
// writes none. To add a key, give Config a field and bind the key to it in sections.go.
package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"lanai/sched"
)

// DefaultPath is where the configuration is looked for when none is named.
const DefaultPath = "/etc/lanai/lanai.toml"

// MaxSize is the size of the largest configuration that is read.
const MaxSize = 4 << 20

// Config is a validated configuration. Treat it as read-only: [Config.With]
// makes a changed one.
type Config struct {
	Path     string // the file that it came from, if any
	StateDir string
	Torque   Torque
	Admin    Admin
	Metrics  Metrics
	Policy   *sched.Policy
	// AvoidStrayGPUs keeps jobs off GPUs that run a process belonging to no job.
	AvoidStrayGPUs bool
	// Warnings name settings that are valid, but that have no effect because of another.
	Warnings []string

	nodes    nodeRules
	requests requestSettings
	written  *entry
}

// Torque says how to reach pbs_server and what to do there besides starting jobs.
type Torque struct {
	Server     string // host or host:port; empty for the one in Home's server_name file
	Home       string // empty for whichever of the usual ones is in use
	Accounting string // the folder of the accounting log; empty for the one under Home
	Poll       sched.Duration
	Wake       string // where to listen for pbs_server's wake-up calls; empty for nowhere
	Comments   bool   // write into each waiting job's comment why it waits
	// CancelOverrun makes lanai cancel jobs that are OverrunGrace past their walltime.
	CancelOverrun bool
	OverrunGrace  sched.Duration
	// PlaceholderUser owns the jobs that keep others off sick GPUs; empty for no such jobs.
	PlaceholderUser string
}

// Admin says where commands come in and who may give them.
type Admin struct {
	Listen                              string   // of SSH; empty for off
	Socket                              string   // empty for off
	AdminKeys, OperatorKeys, ViewerKeys string   // authorized_keys files
	ClientKeys                          string   // likewise, of the hosts that vouch for their users
	Admins, Operators, Viewers          []string // Unix logins, on the socket
}

// Metrics says where Prometheus metrics and the health check are served.
type Metrics struct {
	Listen string // empty for off
	// ShowNames has the metrics name users, groups and accounts even where the
	// server's query_other_jobs is off.
	ShowNames bool
}

// Default returns the configuration of a site that has no file.
func Default() *Config {
	policy := sched.DefaultPolicy()
	policy.Zone = time.Local
	return &Config{
		StateDir: "/var/lib/lanai",
		Torque: Torque{
			Poll: 30 * sched.Second, Wake: ":15004",
			Comments: true, OverrunGrace: 10 * sched.Minute, PlaceholderUser: "daemon",
		},
		Admin: Admin{
			Listen: ":2222", Socket: "/run/lanai/lanai.sock",
			AdminKeys: "/etc/lanai/admin.keys", OperatorKeys: "/etc/lanai/operator.keys", ViewerKeys: "/etc/lanai/viewer.keys",
			ClientKeys: "/etc/lanai/client.keys",
		},
		Policy:         policy,
		AvoidStrayGPUs: true,
		requests:       requestSettings{exactNodes: true},
		written:        newTable("", 0),
	}
}

// Load reads the file at path. An empty path means [DefaultPath], which need not exist.
func Load(path string) (*Config, error) {
	name, root, err := loadDocument(path)
	if err != nil {
		return nil, err
	}
	return build(name, root)
}

// LoadSocket is [Load] for admin.socket alone. It overlooks faults in other keys,
// so that "lanai reload" still reaches the scheduler to be told of them.
func LoadSocket(path string) (string, error) {
	_, root, err := loadDocument(path)
	if err != nil {
		return "", err
	}
	if written := root.find("admin", "socket"); written != nil {
		if socket, err := socketPath.parse(written); err == nil {
			return socket, nil
		}
	}
	return Default().Admin.Socket, nil
}

// loadDocument returns no name and an empty document if path is empty and the default file is missing.
func loadDocument(path string) (name string, root *entry, err error) {
	name = cmp.Or(path, DefaultPath)
	file, err := os.Open(name)
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		return "", newTable("", 0), nil
	}
	if err != nil {
		return "", nil, fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return "", nil, fmt.Errorf("read the configuration: %w", err)
	}
	root, fault := parseDocument(data)
	if fault != nil {
		fault.File = name
		return "", nil, Faults{fault}
	}
	return name, root, nil
}

// Parse reads a configuration. Its error is [Faults].
func Parse(data []byte) (*Config, error) {
	root, fault := parseDocument(data)
	if fault != nil {
		return nil, Faults{fault}
	}
	return build("", root)
}

func build(path string, root *entry) (*Config, error) {
	c := Default()
	c.Path, c.written = path, root
	faults := readTable(root, c.fields())
	if len(faults) == 0 {
		c.weighShares()
		faults = append(c.checkPartitions(), c.checkAccounts()...)
	}
	if len(faults) > 0 {
		return nil, faults.in(path)
	}
	c.Warnings = c.ineffectiveSettings()
	return c, nil
}
