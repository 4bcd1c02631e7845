package request

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

func oneName(text string) (string, error) {
	if !isName(text) {
		return "", errors.New("exactly one name is needed")
	}
	return text, nil
}

// names splits a list on any of the separators that Maui and Moab take.
func names(text string, most int) ([]string, error) {
	var list []string
	for name := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(":,+ \t", c) }) {
		if !isName(name) {
			return nil, fmt.Errorf("%s is not a plain name", quote(name))
		}
		if list = append(list, name); len(list) > most {
			return nil, fmt.Errorf("it lists more than the limit of %d names", most)
		}
	}
	if len(list) == 0 {
		return nil, errors.New("a name is needed")
	}
	return list, nil
}

// add puts a name in a list that holds each once.
func add(list *[]string, name string) error {
	switch {
	case !isName(name):
		return fmt.Errorf("%s is not a plain name", quote(name))
	case slices.Contains(*list, name):
	case len(*list) == maxNames:
		return fmt.Errorf("it lists more than the limit of %d names", maxNames)
	default:
		*list = append(*list, name)
	}
	return nil
}

func addAll(list *[]string, text string) error {
	all, err := names(text, maxNames)
	for _, name := range all {
		if err := add(list, name); err != nil {
			return err
		}
	}
	return err
}
