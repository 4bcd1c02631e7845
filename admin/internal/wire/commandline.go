package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const blanks = " \t\r\n"

// shellOperators are refused as bare words: taken for arguments, they would
// make a command do something other than what was meant.
var shellOperators = []string{"|", "||", "&", "&&", "<", ">", ">>"}

// SplitWords splits one command as a POSIX shell would, with quotes,
// backslashes and # comments, but expands nothing. The SSH library's splitter
// drops empty words and hides unclosed quotes.
func SplitWords(line string) ([]string, error) {
	var words []string
	for {
		rest := strings.TrimLeft(line, blanks)
		if rest == "" {
			return words, nil
		}
		if rest[0] == '#' {
			end := strings.IndexByte(rest, '\n')
			if end < 0 {
				return words, nil
			}
			line = rest[end:]
			continue
		}
		if len(words) > 0 && strings.Contains(line[:len(line)-len(rest)], "\n") {
			return nil, errors.New("give one command at a time, or several on standard input")
		}
		word, length, err := firstWord(rest)
		if err != nil {
			return nil, err
		}
		typed := rest[:length]
		if strings.HasSuffix(typed, ";") && !strings.HasSuffix(typed, `\;`) {
			return nil, errors.New("give one command to a line, without a semicolon")
		}
		if slices.Contains(shellOperators, typed) {
			return nil, fmt.Errorf("there is no shell here to handle %q: use it in your own shell, after lanai or ssh", typed)
		}
		words, line = append(words, word), rest[length:]
	}
}

// firstWord unquotes the word that text begins with, and says how many bytes it took.
func firstWord(text string) (word string, length int, err error) {
	var out []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && strings.IndexByte(blanks, c) >= 0:
			return string(out), i, nil
		case c == '\\' && quote != '\'':
			if i++; i == len(text) {
				return "", 0, errors.New("the line ends in a backslash")
			}
			if quote == '"' && strings.IndexByte("\"\\$`", text[i]) < 0 {
				out = append(out, c)
			}
			out = append(out, text[i])
		default:
			out = append(out, c)
		}
	}
	if quote != 0 {
		return "", 0, fmt.Errorf("a %c quote is not closed", quote)
	}
	return string(out), len(text), nil
}

// JoinWords is the inverse of SplitWords.
func JoinWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = QuoteWord(word)
	}
	return strings.Join(quoted, " ")
}

// QuoteWord quotes a word if [SplitWords] would otherwise not give it back whole.
func QuoteWord(word string) string {
	if word != "" && !strings.ContainsAny(word, blanks+`'"\#;|&<>`) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
