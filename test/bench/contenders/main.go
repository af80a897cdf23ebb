// Command contenders is one client process of peers.js, on capsvc's Go client.
// It takes and prints what contenders.js does.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"capsvc/client"
	"capsvc/wire"
)

type settings struct {
	URL, Name       string
	Cap, Contenders int
	HoldMS, PauseMS int
	Forever         bool
}

type grant struct {
	Asked    float64 `json:"asked"`
	Granted  float64 `json:"granted"`
	Released float64 `json:"released"`
}

func main() {
	var s settings
	must(json.Unmarshal([]byte(os.Args[1]), &s))
	service, err := client.New(s.URL, "")
	must(err)
	var mu sync.Mutex
	grants := []grant{}
	for range s.Contenders {
		go func() {
			for {
				g := contend(service, s)
				mu.Lock()
				grants = append(grants, g)
				mu.Unlock()
				time.Sleep(time.Duration(s.PauseMS) * time.Millisecond)
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	mu.Lock()
	must(json.NewEncoder(os.Stdout).Encode(grants))
}

func contend(service *client.Client, s settings) grant {
	ticket := wire.Ticket{Pool: s.Name, User: fmt.Sprint("process-", os.Getpid()), UserCap: s.Cap}
	asked := now()
	asInTheProxy := client.HoldOptions{MaxOutage: 5 * time.Minute, Observe: func(client.Progress) {}}
	slot, err := service.Hold(context.Background(), ticket, asInTheProxy)
	must(err)
	defer slot.Release()
	granted := now()
	if s.Forever {
		fmt.Printf("%f\n", granted)
		<-slot.Context().Done()
	}
	time.Sleep(time.Duration(s.HoldMS) * time.Millisecond)
	return grant{asked, granted, now()}
}

// now is milliseconds on the machine's monotonic clock, which is also Node's.
func now() float64 {
	var t unix.Timespec
	must(unix.ClockGettime(unix.CLOCK_MONOTONIC, &t))
	return float64(t.Nano()) / 1e6
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
