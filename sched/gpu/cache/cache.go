// Package cache keeps a node's last GPU report, and the faults that its GPUs have had,
// in files. The probe writes them, so that a slow reading is not lost when lanai has
// stopped waiting for it.
package cache

import (
	"encoding/json"
	"os"
	"path/filepath"

	"lanai/sched/gpu"
)

const reportName = "report.json"

// Load reads the report that was last saved in dir.
func Load(dir string) (gpu.Report, error) {
	return readJSON[gpu.Report](filepath.Join(dir, reportName))
}

// Save replaces the report in dir in one step. Only one process may call it at a time.
func Save(dir string, r gpu.Report) error {
	if earlier, err := Load(dir); err == nil {
		r = r.Recalling(earlier)
	}
	return writeJSON(filepath.Join(dir, reportName), r)
}

// stored lists what the files hold.
type stored interface {
	gpu.Report | map[string]history
}

func readJSON[T stored](path string) (T, error) {
	var value, none T
	data, err := os.ReadFile(path)
	if err != nil {
		return none, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return none, err
	}
	return value, nil
}

func writeJSON[T stored](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
