package usage

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// A Reader gives the values of some of a pool's stored fields, and "" for one that is missing.
type Reader func(fields []string) ([]string, error)

// Each length has places for a little more than a day or a month.
var rotations = map[int64]struct {
	name   string
	places int64
}{minute: {"minute", 25 * 60}, 5 * minute: {"five", 25 * 12}, hour: {"hour", 31 * 24}, day: {"day", 32}}

// A field is one of the two that each period has.
type field struct {
	suffix string
	// pageSize is how many are read, and then decoded, at a time. It is small, because grants
	// share Redis and this process with a report.
	pageSize int
}

var totalsField, usersField = field{"", 32}, field{":users", 2}

func (f field) of(p period) string {
	rotation := rotations[p.length]
	return fmt.Sprint(rotation.name, ":", p.start/p.length%rotation.places, f.suffix)
}

type stored[T any] struct {
	Start int64 `json:"start"`
	Value T     `json:"value"`
}

// These fail only on a wrong option.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<16), zstd.WithLowerEncoderMem(true))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

func encode[T any](p period, value T) string {
	text, _ := json.Marshal(stored[T]{p.start, value}) // numbers and strings cannot fail
	return string(compressor.EncodeAll(text, nil))
}

// load calls use for each of the periods that is stored. A place that has an older period
// counts as empty. So does one that is damaged, or nothing could be added to it ever again.
func load[T any](read Reader, periods []period, f field, use func(period, T)) error {
	for page := range slices.Chunk(periods, f.pageSize) {
		fields := make([]string, len(page))
		for i, p := range page {
			fields[i] = f.of(p)
		}
		values, err := read(fields)
		if err != nil {
			return err
		}
		for i, value := range values {
			var s stored[T]
			if text, err := decompressor.DecodeAll([]byte(value), nil); err == nil && json.Unmarshal(text, &s) == nil && s.Start == page[i].start {
				use(page[i], s.Value)
			}
		}
	}
	return nil
}
