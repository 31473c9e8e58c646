package live

import (
	"math"
	"math/bits"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// oldestAge is where the servers' clock of idle times wraps, in seconds.
const oldestAge = 1<<24 - 1

// lifeTable accumulates a diagnose.FamilyReuse.
type lifeTable []diagnose.ReuseAge

// at returns the row that holds an age. Rows are one second wide up to 8, and then split each doubling in four.
func (t *lifeTable) at(age float64) *diagnose.ReuseAge {
	row := int(min(max(age, 0), oldestAge))
	if exponent := bits.Len(uint(row)) - 1; row >= 8 {
		row = 4*exponent - 4 + row>>(exponent-2)&3
	}
	for from := int64(0); len(*t) <= row; {
		if len(*t) > 0 {
			from = (*t)[len(*t)-1].To
		}
		*t = append(*t, diagnose.ReuseAge{From: from, To: from + 1<<max(bits.Len64(uint64(from))-3, 0)})
	}
	return &(*t)[row]
}

// watch records that a key of so many bytes went unused from one age to another.
func (t *lifeTable) watch(from, to, bytes float64) {
	for to = min(to, oldestAge); from < to; {
		row := t.at(from)
		seconds := min(to, float64(row.To)) - from
		row.Watched, from = row.Watched.Plus(diagnose.Amount{Keys: seconds, Bytes: seconds * bytes}), float64(row.To)
		if to >= from {
			row.Passed++
		}
	}
}

func (t *lifeTable) use(age, bytes float64) {
	row := t.at(age)
	row.Used = row.Used.Plus(diagnose.Amount{Keys: 1, Bytes: bytes})
}

func (t *lifeTable) find(age, bytes float64) {
	row := t.at(age)
	row.Found = row.Found.Plus(diagnose.Amount{Keys: 1, Bytes: bytes})
}

// fade multiplies every figure, and returns the keys found that are left.
func (t *lifeTable) fade(factor float64) (found float64) {
	for i := range *t {
		row := &(*t)[i]
		for _, amount := range []*diagnose.Amount{&row.Found, &row.Watched, &row.Used} {
			amount.Keys, amount.Bytes = amount.Keys*factor, amount.Bytes*factor
		}
		row.Passed, found = row.Passed*factor, found+row.Found.Keys
	}
	return found
}

// ages returns the rows that hold anything, rounded to keep a snapshot small.
func (t *lifeTable) ages() []diagnose.ReuseAge {
	ages := []diagnose.ReuseAge{}
	for _, row := range *t {
		for _, amount := range []*diagnose.Amount{&row.Found, &row.Watched, &row.Used} {
			amount.Keys, amount.Bytes = math.Round(amount.Keys*100)/100, math.Round(amount.Bytes)
		}
		if row.Passed = math.Round(row.Passed*100) / 100; row.Found.Keys+row.Watched.Keys > 0 {
			ages = append(ages, row)
		}
	}
	return ages
}
