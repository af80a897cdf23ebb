package main

import (
	"fmt"
	"reflect"
	"testing"

	"capsvc/wire"
)

// Whatever --pool accepts, it reads back the same from its plainest spelling.
func FuzzPoolFlag(f *testing.F) {
	f.Add("zai=3, zai/glm-5 = 1,\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		caps, again := newPoolCaps(map[string]wire.Settings{}), newPoolCaps(map[string]wire.Settings{})
		if caps.Set(text) != nil {
			t.Skip("refused")
		}
		repeat := func(name string, limit int) {
			if err := again.Set(fmt.Sprintf("%s=%d", name, limit)); err != nil {
				t.Fatal(err)
			}
		}
		for pool, settings := range caps.pools {
			if settings.Cap.Given {
				repeat(pool, *settings.Cap.Value)
			}
			if settings.Models.Given {
				for model, limit := range *settings.Models.Value {
					repeat(pool+"/"+model, *limit)
				}
			}
		}
		if !reflect.DeepEqual(caps.pools, again.pools) {
			t.Fatalf("%v became %v", caps.pools, again.pools)
		}
	})
}
