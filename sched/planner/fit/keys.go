package fit

import (
	"encoding/binary"

	"lanai/sched"
)

// Like jobs share what has been worked out for one of them. These functions write
// the keys under which that is found, in a form in which no two values look alike.

func appendNumbers(key []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		key = binary.AppendVarint(key, n)
	}
	return key
}

func appendWords(key []byte, words ...string) []byte {
	key = appendNumbers(key, int64(len(words)))
	for _, w := range words {
		key = append(appendNumbers(key, int64(len(w))), w...)
	}
	return key
}

func appendFlag(key []byte, flag bool) []byte { return append(key, byte(oneIf(flag))) }

func appendTask(key []byte, t *sched.Resources) []byte {
	return appendNumbers(key, t.Cores, t.GPUs, int64(t.Memory), int64(t.Swap), int64(t.Disk))
}

func appendWhole(key []byte, w sched.Whole) []byte {
	return appendNumbers(appendWords(key, string(w.Unit)), w.Count)
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
