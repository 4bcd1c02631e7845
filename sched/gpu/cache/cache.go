// Package cache keeps a node's last GPU report in a file. The probe writes it,
// so that a slow reading is not lost when lanai has stopped waiting for it.
package cache

import (
	"encoding/json"
	"os"
	"path/filepath"

	"lanai/sched/gpu"
)

const fileName = "report.json"

// Load reads the report that was last saved in dir.
func Load(dir string) (gpu.Report, error) {
	data, err := os.ReadFile(filepath.Join(dir, fileName))
	if err != nil {
		return gpu.Report{}, err
	}
	var r gpu.Report
	if err := json.Unmarshal(data, &r); err != nil {
		return gpu.Report{}, err
	}
	return r, nil
}

// Save replaces the report in dir in one step. Only one process may call it at a time.
func Save(dir string, r gpu.Report) error {
	if earlier, err := Load(dir); err == nil {
		r = r.Recalling(earlier)
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, fileName)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
