package usage

import (
	"encoding/json"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// A Reader gives the values of some of a pool's stored fields, and "" for one that is missing.
type Reader func(fields []string) ([]string, error)

// Each length has places for a little more than a day or a month.
var rotations = map[int64]struct {
	name   string
	places int64
}{minute: {"minute", 25 * 60}, 5 * minute: {"five", 25 * 12}, hour: {"hour", 31 * 24}, day: {"day", 32}}

func (p period) totalsField() string {
	rotation := rotations[p.length]
	return fmt.Sprint(rotation.name, ":", p.start/p.length%rotation.places)
}

func (p period) usersField() string { return p.totalsField() + ":users" }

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
func load[T any](read Reader, periods []period, field func(period) string, use func(period, T)) error {
	fields := make([]string, len(periods))
	for i, p := range periods {
		fields[i] = field(p)
	}
	values, err := read(fields)
	for i, value := range values {
		var s stored[T]
		if text, err := decompressor.DecodeAll([]byte(value), nil); err == nil && json.Unmarshal(text, &s) == nil && s.Start == periods[i].start {
			use(periods[i], s.Value)
		}
	}
	return err
}
