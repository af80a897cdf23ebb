package usage

import (
	"maps"
	"math"
	"slices"
)

// A histogram counts waits by bin. Each doubling of a wait has binsPerDoubling bins, so that
// a quantile is within 5% of the truth, or 1 ms.
type histogram map[int]int64

const binsPerDoubling = 8

func binOf(ms int64) int { return int(math.Round(binsPerDoubling * math.Log2(float64(ms+1)))) }

func (h *histogram) add(bin int, n int64) {
	if *h == nil {
		*h = histogram{}
	}
	(*h)[bin] += n
}

func (h histogram) count() (n int64) {
	for _, inBin := range h {
		n += inBin
	}
	return n
}

// quantile is the wait that this part of all waits did not exceed, or 0 if there were none.
func (h histogram) quantile(part float64) int64 {
	left := int64(math.Ceil(part * float64(h.count())))
	for _, bin := range slices.Sorted(maps.Keys(h)) {
		if left -= h[bin]; left <= 0 {
			return int64(math.Round(math.Exp2(float64(bin)/binsPerDoubling))) - 1
		}
	}
	return 0
}
