package usage

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// A histogram counts waits by bin. Each doubling of a wait has binsPerDoubling bins, so that
// a quantile is within 5% of the truth, or 1 ms.
type histogram []int64

const (
	binsPerDoubling = 8
	lastBin         = 63 * binsPerDoubling
)

func binOf(ms int64) int { return int(math.Round(binsPerDoubling * math.Log2(float64(ms+1)))) }

func (h *histogram) reach(bins int) {
	*h = append(*h, make(histogram, max(0, bins-len(*h)))...)
}

func (h *histogram) add(bin int, n int64) {
	h.reach(bin + 1)
	(*h)[bin] += n
}

func (h *histogram) addAll(more histogram) {
	h.reach(len(more))
	for bin, n := range more {
		(*h)[bin] += n
	}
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
	for bin, n := range h {
		if left -= n; left <= 0 {
			return int64(math.Round(math.Exp2(float64(bin)/binsPerDoubling))) - 1
		}
	}
	return 0
}

// MarshalJSON writes an object with the bins that are not empty, such as {"0":3,"41":1}.
func (h histogram) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for bin, n := range h {
		if n != 0 {
			members = append(members, fmt.Appendf(nil, `"%d":%d`, bin, n))
		}
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// UnmarshalJSON reads that. Going by way of a map would be half of a report's work.
func (h *histogram) UnmarshalJSON(text []byte) error {
	*h = make(histogram, 0, binOf(hour))
	for member := range bytes.SplitSeq(bytes.Trim(text, "{}"), []byte(",")) {
		name, value, _ := bytes.Cut(member, []byte(":"))
		bin, badBin := strconv.Atoi(string(bytes.Trim(name, `"`)))
		n, badCount := strconv.ParseInt(string(value), 10, 64)
		if badBin != nil || badCount != nil || bin < 0 || bin > lastBin {
			return errors.New("not a histogram")
		}
		h.add(bin, n)
	}
	return nil
}
