package wire_test

import (
	"fmt"
	"strings"
	"testing"

	"capsvc/wire"
)

func TestARateIsReadAsPeopleTypeIt(t *testing.T) {
	for want, spellings := range map[wire.Rate][]wire.Rate{
		"60/m":      {"60/m", " 60 / min\r\n", "60/Minute", "60 per minute", "60 a minute", "60rpm", "60 RPM", "60 req/min", "60 requests per minute", "060.0/m"},
		"0.5/s":     {"0.5/s", ".5/sec", "0.5 rps"},
		"1000/h":    {"1000/h", "1000/hr", "1000 an hour"},
		wire.NoRate: {"none", "OFF"},
	} {
		for _, typed := range spellings {
			if got, err := typed.Clean(); got != want {
				t.Errorf("%q = %q, %v", typed, got, err)
			}
		}
	}
}

func TestARateThatIsUnclearNamesTheFix(t *testing.T) {
	for typed, fix := range map[wire.Rate]string{
		"60": "needs a unit: 60/s, 60/m or 60/h", "1,000/h": "no separator", "60/day": "such as", "60/ms": "such as",
		"100 tpm": "such as", "0/m": "pause", "1.2.3/s": "a number", "": "such as",
	} {
		if _, err := typed.Clean(); !strings.Contains(fmt.Sprint(err), fix) {
			t.Errorf("%q: %v", typed, err)
		}
	}
}
