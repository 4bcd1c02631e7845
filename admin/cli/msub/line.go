package msub

import (
	"errors"
	"fmt"
	"strings"
)

// A commandLine is msub's arguments, sorted out.
type commandLine struct {
	options          []string // for qsub
	script           string   // empty for standard input
	xml, interactive bool
}

// valueOptions are the letters of qsub's options that take a value.
const valueOptions = "aAbcCdDeFijJklLmMNopPqrStTuvwW"

// parseLine reads options up to the script's name, and after it too, as msub does. Any
// other words after the name are the script's arguments.
func parseLine(args []string) (line commandLine, err error) {
	var operands []string
	for len(args) > 0 {
		arg := args[0]
		switch args = args[1:]; {
		case arg == "--":
			operands, args = append(operands, args...), nil
		case arg == "--xml":
			line.xml = true
		case strings.HasPrefix(arg, "--"):
			return line, fmt.Errorf("msub has no option %.80q", arg)
		case len(arg) < 2 || arg[0] != '-':
			operands = append(operands, arg)
		default:
			if args, err = line.addOptions(arg[1:], args); err != nil {
				return line, err
			}
		}
	}
	if len(operands) > 0 && operands[0] != "-" {
		line.script = operands[0]
	}
	if len(operands) > 1 {
		if strings.ContainsAny(strings.Join(operands[1:], ""), " \t\n'\"\\") {
			return line, errors.New("give arguments that have blanks or quotes with -F, as for qsub")
		}
		line.options = append(line.options, "-F", strings.Join(operands[1:], " "))
	}
	return line, nil
}

// addOptions reads the letters of one word, and returns the words that are left after its value.
func (line *commandLine) addOptions(letters string, rest []string) ([]string, error) {
	for i, letter := range letters {
		option := "-" + string(letter)
		switch {
		case letter == 'E': // it asks for Moab's variables, which nothing sets
		case letter == 'K':
			return nil, errors.New("msub -K, which waits for the job to end, has no equivalent in qsub")
		case !strings.ContainsRune(valueOptions, letter):
			line.options, line.interactive = append(line.options, option), line.interactive || letter == 'I'
		case i+1 < len(letters):
			line.options = append(line.options, option, letters[i+1:])
			return rest, nil
		case len(rest) == 0:
			return nil, fmt.Errorf("%s needs a value", option)
		default:
			line.options = append(line.options, option, rest[0])
			return rest[1:], nil
		}
	}
	return rest, nil
}
