package request

import (
	"cmp"
	"slices"
	"strings"
)

// WordCount is how many jobs one word blocks.
type WordCount struct {
	Word  string `json:"word"`
	Jobs  int    `json:"jobs"`
	First string `json:"first_job"`
}

// Tally counts blocked jobs by word. The zero value is ready.
type Tally struct {
	Jobs   int // that any word blocks
	byWord map[string]WordCount
}

// Add counts one job, given its [BlockingWords].
func (t *Tally) Add(job string, words []string) {
	if len(words) == 0 {
		return
	}
	if t.Jobs++; t.byWord == nil {
		t.byWord = map[string]WordCount{}
	}
	for _, word := range words {
		before := t.byWord[word]
		t.byWord[word] = WordCount{word, before.Jobs + 1, cmp.Or(before.First, job)}
	}
}

// Words lists the counts, the commonest first.
func (t *Tally) Words() []WordCount {
	list := make([]WordCount, 0, len(t.byWord))
	for _, count := range t.byWord {
		list = append(list, count)
	}
	slices.SortFunc(list, func(a, b WordCount) int { return cmp.Or(b.Jobs-a.Jobs, strings.Compare(a.Word, b.Word)) })
	return list
}
