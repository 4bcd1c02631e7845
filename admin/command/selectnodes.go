package command

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

// everything stands for every node or job.
const everything = "ALL"

// partition checks a partition's name, and returns "" for all of them.
func (r *request) partition(name string) (string, error) {
	if name == "" || name == report.AllPartitions {
		return "", nil
	}
	if known := partitionNames(r.view, nil); !slices.Contains(known, name) {
		return "", notFound("partition", name, known)
	}
	return name, nil
}

// maxPattern bounds a regular expression, whose cost grows with its length.
const maxPattern = 64 << 10

func compileWhole(pattern string) (*regexp.Regexp, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("a pattern may have at most %d characters", maxPattern)
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	return regexp.Compile("^(?:" + pattern + ")$")
}

// matchNodes finds the nodes that an expression names, in the cluster's order.
// It tries ALL, a list of names and ranges, a pattern that matches whole names,
// and last, as Maui does, one that matches a part of them. The note says what
// may surprise.
func (r *request) matchNodes(expression string) (nodes []*sched.Node, note string, err error) {
	keep := func(match func(name string) bool) bool {
		nodes = slices.DeleteFunc(slices.Clone(r.view.Snapshot.Nodes), func(n *sched.Node) bool { return !slices.ContainsFunc(n.Names(), match) })
		return len(nodes) > 0
	}
	if expression == everything && keep(func(string) bool { return true }) {
		return nodes, "", nil
	}
	names, _ := units.ExpandHosts(expression) // what is no list may be a pattern
	listed, known := map[string]bool{}, r.hostNames()
	var unknown []string
	for _, name := range names {
		if listed[name] = true; !known[name] {
			unknown = append(unknown, name)
		}
	}
	if keep(func(name string) bool { return listed[name] }) {
		if len(unknown) > 0 {
			note = noNodes(unknown)
		}
		return nodes, note, nil
	}
	if keep(func(name string) bool { matched, _ := path.Match(expression, name); return matched }) {
		return nodes, "", nil
	}
	pattern, err := compileWhole(expression)
	if err != nil {
		return nil, "", fmt.Errorf("%.80q is neither a list of hosts nor a regular expression", expression)
	}
	if keep(pattern.MatchString) {
		return nodes, "", nil
	}
	if part, err := regexp.Compile(expression); err == nil && expression != "" && keep(part.MatchString) {
		return nodes, fmt.Sprintf("%q is no node's whole name, so it matches each that contains it", expression), nil
	}
	return nil, "", notFound("node", expression, nodeNames(r.view, nil))
}

// hostNames returns the name of every node, and of every host that has NUMA boards.
func (r *request) hostNames() map[string]bool {
	names := map[string]bool{}
	for _, n := range r.view.Snapshot.Nodes {
		for _, name := range n.Names() {
			names[name] = true
		}
	}
	return names
}

func noNodes(names []string) string {
	return "Torque has no " + units.Plural(len(names), "node") + " " + some(names)
}

// selectNodes returns the nodes that any of the expressions names, or all of a
// partition if there are none. The error names those that matched nothing.
func (r *request) selectNodes(partition string, expressions []string) ([]*report.Node, error) {
	var errs []error
	wanted := map[string]bool{}
	for _, expression := range expressions {
		nodes, _, err := r.matchNodes(expression)
		// A range may have gaps, but a name that is written out must exist.
		if names := strings.Split(expression, ","); err == nil && len(names) > 1 && !strings.ContainsAny(expression, "[{") {
			hosts := r.hostNames()
			known := func(name string) bool { return name == "" || hosts[name] }
			if unknown := slices.DeleteFunc(mapped(names, strings.TrimSpace), known); len(unknown) > 0 {
				err = errors.New(noNodes(unknown))
			}
		}
		errs = append(errs, err)
		for _, n := range nodes {
			wanted[n.Name] = true
		}
	}
	return slices.DeleteFunc(r.rows.Nodes(partition), func(n *report.Node) bool {
		return len(expressions) > 0 && !wanted[n.Name]
	}), errors.Join(errs...)
}
