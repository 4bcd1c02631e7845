package timeline

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A timeline must answer as a table with a row for every second does.
func TestAgreesWithATable(t *testing.T) {
	const seconds, width = 40, 2
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		line := NewSlab(3, width).Take(3)
		line.Reset(0, []int64{4, 4})
		var table [2 * seconds][width]int64
		for i := range table {
			table[i] = [width]int64{4, 4}
		}
		var together []Span
		for range 8 {
			from, a := random.IntN(seconds), Amount{random.IntN(width), random.Int64N(5) - 1}
			to := from + random.IntN(seconds-from)
			if random.IntN(2) == 0 {
				line.Add(Time(from), Time(to), []Amount{a}, -1)
			} else {
				together = append(together, Span{Time(from), Time(to), []Amount{a}})
			}
			for i := from; i < to; i++ {
				table[i][a.Resource] -= a.Quantity
			}
		}
		line.TakeAll(together)
		need, length := []Amount{{0, random.Int64N(5)}, {1, random.Int64N(5)}}, 1+random.IntN(10)
		short := func(row [width]int64) bool { return row[0] < need[0].Quantity || row[1] < need[1].Quantity }
		fits := func(from int) bool { return !slices.ContainsFunc(table[from:from+length], short) }
		for from := range seconds {
			earliest, until, least := from, Never, table[from][0]
			for !fits(earliest) {
				earliest++
			}
			if i := slices.IndexFunc(table[from:], short); i >= 0 {
				until = Time(from + i)
			}
			for _, row := range table[from : from+length] {
				least = min(least, row[0])
			}
			at, end := Time(from), Time(from+length)
			if !slices.Equal(line.At(at), table[from][:]) || line.Fits(at, end, need) != fits(from) || line.Least(at, end, 0) != least ||
				line.Earliest(at, Time(length), need) != Time(earliest) || line.Until(at, need) != until {
				t.Fatalf("seed %d: wrong from %d for %d s of %v in %v", seed, from, length, need, table)
			}
		}
	}
}
