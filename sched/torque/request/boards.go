package request

import "fmt"

// nodesOf replaces the name of each host that has NUMA boards by those of its boards.
func (s *Site) nodesOf(names []string) (nodes []string) {
	for _, name := range names {
		if s != nil && len(s.Boards[name]) > 0 {
			nodes = append(nodes, s.Boards[name]...)
		} else {
			nodes = append(nodes, name)
		}
	}
	return nodes
}

// nodeOf is nodesOf for a part of nodes=, which can name only one node.
func (s *Site) nodeOf(name string) (string, error) {
	nodes := s.nodesOf([]string{name})
	if len(nodes) > 1 {
		return name, fmt.Errorf("%s has several NUMA boards: name one, such as %s, or ask for hostlist=%[1]s", name, nodes[0])
	}
	return nodes[0], nil
}
