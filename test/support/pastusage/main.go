// Command pastusage makes up a history, which no test could wait for. It reads a JSON list of
// holds, and writes each pool's usage fields as capsvc stores them.
package main

import (
	"encoding/json"
	"log"
	"os"

	"capsvc/usage"
)

// A hold is one grant, with how its pool stood then. Times are Unix milliseconds.
type hold struct {
	Pool, User       string
	From, To, Waited int64
	usage.Sample
}

func main() {
	var holds []hold
	if err := json.NewDecoder(os.Stdin).Decode(&holds); err != nil {
		log.Fatal(err)
	}
	sheets := map[string]usage.Sheet{}
	for _, h := range holds {
		if sheets[h.Pool] == nil {
			sheets[h.Pool] = usage.Sheet{}
		}
		sheets[h.Pool].Grant(h.From, h.User, h.Waited)
		sheets[h.Pool].Hold(h.User, h.From, h.To)
		sheets[h.Pool].Sample(h.From, h.Sample)
	}
	nothingStored := func([]string) ([]string, error) { return nil, nil }
	stored := map[string]map[string][]byte{}
	for pool, sheet := range sheets {
		fields, err := sheet.Sums(nothingStored)
		if err != nil {
			log.Fatal(err)
		}
		stored[pool] = map[string][]byte{}
		for field, value := range fields {
			stored[pool][field] = []byte(value)
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(stored); err != nil {
		log.Fatal(err)
	}
}
