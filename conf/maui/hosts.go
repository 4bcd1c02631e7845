package maui

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"lanai/sched/units"
)

// Maui's host expressions are regular expressions that may match anywhere in a
// name, in either case.

const maxExpression = 64 << 10

func splitExpression(expression string) []string {
	return strings.FieldsFunc(expression, func(r rune) bool { return strings.ContainsRune(`, "'`, r) })
}

// matchHosts returns the nodes that Maui would take for an expression.
func matchHosts(expression string, nodes []string) ([]string, error) {
	if expression == "ALL" {
		return nodes, nil
	}
	pattern, err := regexp.Compile("(?i)" + strings.Join(splitExpression(expression), "|"))
	if err != nil || len(expression) > maxExpression || len(splitExpression(expression)) == 0 {
		return nil, fmt.Errorf("%.80q is not a host expression", expression)
	}
	hosts := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return !pattern.MatchString(node) })
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%.80q matches none of the cluster's nodes", expression)
	}
	return hosts, nil
}

var wholeName = regexp.MustCompile(`^[\w-]*\d[a-z]?(\.[\w-]+)*$`)

// guessHosts turns an expression into names and wildcards, for want of the nodes' names.
func guessHosts(expression string) ([]string, error) {
	var hosts []string
	for _, item := range splitExpression(expression) {
		if wholeName.MatchString(item) {
			hosts = append(hosts, item)
			continue
		}
		var patterns []string
		if tree, err := syntax.Parse(item, syntax.POSIX); err == nil && len(expression) <= maxExpression {
			patterns = wildcards(tree.Simplify())
		}
		if patterns == nil || len(hosts) > maxWildcards {
			return nil, fmt.Errorf("%.80q cannot be written with wildcards; import again with --nodes", item)
		}
		for _, p := range patterns {
			hosts = append(hosts, anchors.Replace("*"+p+"*"))
		}
	}
	if hosts == nil {
		return nil, fmt.Errorf("%.80q is not a host expression", expression)
	}
	return hosts, nil
}

var anchors = strings.NewReplacer("*^", "", "$*", "", "**", "*")

const maxWildcards = 500

// wildcards lists patterns that together match what a regular expression does,
// keeping ^ and $. It returns nil if there are no such patterns, or too many.
func wildcards(tree *syntax.Regexp) (list []string) {
	switch tree.Op {
	case syntax.OpEmptyMatch:
		return []string{""}
	case syntax.OpLiteral:
		return []string{string(tree.Rune)}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return []string{"?"}
	case syntax.OpBeginLine, syntax.OpBeginText:
		return []string{"^"}
	case syntax.OpEndLine, syntax.OpEndText:
		return []string{"$"}
	case syntax.OpStar, syntax.OpPlus:
		if slices.Equal(wildcards(tree.Sub[0]), []string{"?"}) {
			return []string{map[syntax.Op]string{syntax.OpStar: "*", syntax.OpPlus: "?*"}[tree.Op]}
		}
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(tree.Rune, 2) {
			for r := bounds[0]; r <= bounds[1] && len(list) <= maxWildcards; r++ {
				list = append(list, string(r))
			}
		}
	case syntax.OpQuest, syntax.OpCapture, syntax.OpAlternate:
		if tree.Op == syntax.OpQuest {
			list = []string{""}
		}
		for _, sub := range tree.Sub {
			choices := wildcards(sub)
			if list = append(list, choices...); choices == nil || len(list) > maxWildcards {
				return nil
			}
		}
	case syntax.OpConcat:
		list = []string{""}
		for _, sub := range tree.Sub {
			if list = product(list, wildcards(sub)); list == nil {
				return nil
			}
		}
	}
	if len(list) > maxWildcards {
		return nil
	}
	return list
}

func product(heads, tails []string) (list []string) {
	const longestName = 255
	if len(heads)*len(tails) > maxWildcards || len(heads[0]) > longestName {
		return nil
	}
	for _, head := range heads {
		for _, tail := range tails {
			list = append(list, head+tail)
		}
	}
	return list
}

// ReadNodes returns the names in Torque's server_priv/nodes, or in any file with
// a name at the start of each line. A host with NUMA boards gives their names, as Maui knows those.
func ReadNodes(path string) ([]string, error) {
	text, err := readFile(path, maxStateSize)
	if err != nil {
		return nil, err
	}
	var nodes []string
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		// The lines that pbsnodes indents are attributes.
		if len(words) == 0 || words[0][0] == '#' || len(words) > 1 && words[1] == "=" {
			continue
		}
		hosts, err := units.ExpandHosts(strings.TrimSuffix(words[0], ":ts"))
		if boards := boardsOn(words); err == nil && boards > 0 {
			hosts, err = units.ExpandHosts(fmt.Sprintf("%s-[0-%d]", words[0], boards-1))
		}
		if nodes = append(nodes, hosts...); err == nil && len(nodes) > units.MaxHosts {
			err = fmt.Errorf("it names more than %d nodes", units.MaxHosts)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if nodes == nil {
		return nil, fmt.Errorf("%s names no node", path)
	}
	return nodes, nil
}

// boardsOn returns the num_node_boards on a line of the nodes file, or 0.
func boardsOn(words []string) (count int) {
	for _, word := range words {
		if text, found := strings.CutPrefix(word, "num_node_boards="); found {
			count, _ = strconv.Atoi(text)
		}
	}
	return count
}
