package maui

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"lanai/conf"
)

// statement is one line of maui.cfg, with its continuations: NAME[index] value.
type statement struct {
	Position
	text               string
	name, index, value string
	problem            string // why an #INCLUDE was not read
}

const (
	includeWord = "#INCLUDE"
	maxIncludes = 1000
)

// readFile returns a file as text with Unix line ends.
func readFile(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("%s is larger than %d MB", path, limit>>20)
	}
	if data, err = conf.Text(data); err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not a text file", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

// readStatements reads a file and then, as Maui does, the files that it includes.
func readStatements(path string) ([]statement, error) {
	text, err := readFile(path, conf.MaxSize)
	if err != nil {
		return nil, err
	}
	list, size := parseStatements(path, text), len(text)
	seen := map[string]bool{filepath.Clean(path): true}
	for i := 0; i < len(list); i++ {
		if list[i].name != includeWord {
			continue
		}
		name := filepath.Clean(list[i].value)
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		text, err := readInclude(name, seen)
		if err != nil {
			list[i].problem = err.Error()
		}
		if size += len(text); size > conf.MaxSize || len(seen) > maxIncludes {
			return nil, fmt.Errorf("%s includes more than %d files or %d MB", path, maxIncludes, conf.MaxSize>>20)
		}
		list = append(list, parseStatements(name, text)...)
	}
	return list, nil
}

func readInclude(path string, seen map[string]bool) (string, error) {
	if seen[path] {
		return "", errors.New("it has been included already")
	}
	seen[path] = true
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a plain file", path)
	}
	return readFile(path, conf.MaxSize)
}

var statementPattern = regexp.MustCompile(`^([^ =\[]*)(?: ?\[([^\]]*)\])?[ =]*(.*)$`)

func parseStatements(file, text string) (list []statement) {
	var words []string
	start := 0
	for i, line := range strings.Split(text+"\n", "\n") {
		line, comment, _ := strings.Cut(line, "#")
		if rest := strings.Fields(comment); len(rest) > 1 && strings.HasPrefix(comment, "INCLUDE") && rest[0] == "INCLUDE" {
			list = append(list, statement{Position: Position{file, i + 1}, text: includeWord + " " + rest[1], name: includeWord, value: rest[1]})
		}
		if len(words) == 0 {
			start = i + 1
		}
		line, continues := strings.CutSuffix(strings.TrimSpace(line), `\`)
		if words = append(words, strings.Fields(line)...); continues || len(words) == 0 {
			continue
		}
		joined := strings.Join(words, " ")
		match := statementPattern.FindStringSubmatch(joined)
		list = append(list, statement{
			Position: Position{file, start}, text: joined,
			name: match[1], index: strings.TrimSpace(match[2]), value: unquote(match[3]),
		})
		words = words[:0]
	}
	return list
}

// unquote takes off quotes around a whole value.
func unquote(value string) string {
	if inner := strings.Trim(value, `"'`); !strings.ContainsAny(inner, `"'=`) {
		return inner
	}
	return value
}

// attribute is NAME[index]=value, within a line such as USERCFG[alice].
type attribute struct {
	text               string
	name, index, value string
	spaced             bool // with blanks that make Maui misread it
}

// attributePattern lets a value have quoted parts, as Moab's Action="notify -f y" does. A
// comment sign may have cut such a part short, and then it runs to the end of the line.
var attributePattern = regexp.MustCompile(`([^ =\[]+)(?:\[([^\]]*)\])?(?: = |\+?= ?| =)('[^']*'|"[^"]*"|(?:'[^']*'|"[^"]*"|="[^"]*$|[^ ,]|, ?)*)|[^ ]+`)

// nextAttribute is a word that starts another attribute, after "PLIST= " or "MAXJOB=2, ".
var nextAttribute = regexp.MustCompile(`([=,]) ([A-Za-z.]+(?:\[[^\]]*\])? ?=)`)

func parseAttributes(text string) (list []attribute) {
	for _, match := range attributePattern.FindAllStringSubmatch(nextAttribute.ReplaceAllString(text, "$1  $2"), -1) {
		a := attribute{text: strings.TrimSpace(match[0]), name: match[1], index: match[2], value: strings.Trim(match[3], `'" `)}
		a.spaced = strings.Contains(a.text, " ") && !strings.ContainsAny(a.text, `'"`)
		list = append(list, a)
	}
	return list
}

// splitList splits one of Maui's lists, which take several separators.
func splitList(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`:, "'`, r) })
}
