package main

import (
	"fmt"
	"maps"
	"testing"
)

// Whatever --pool accepts, it reads back the same from its plainest spelling.
func FuzzPoolFlag(f *testing.F) {
	f.Add("zai=3, zai/glm-5 = 1,\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		caps, again := poolCaps{}, poolCaps{}
		if caps.Set(text) != nil {
			t.Skip("refused")
		}
		for name, n := range caps {
			if err := again.Set(fmt.Sprintf("%s=%d", name, n)); err != nil {
				t.Fatal(err)
			}
		}
		if !maps.Equal(caps, again) {
			t.Fatalf("%v became %v", caps, again)
		}
	})
}
