package client_test

import (
	"context"
	"fmt"
	"log"

	"capsvc/client"
	"capsvc/wire"
)

func ExampleClient_Hold() {
	address, stop := serve() // a service with a cap of 1
	defer stop()
	c, err := client.New(address, "")
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	defer c.Flush(ctx)

	first, err := c.Hold(ctx, wire.Ticket{Pool: "zai", User: "ci"}, client.HoldOptions{})
	if err != nil {
		log.Fatal(err)
	}
	second, err := c.Hold(ctx, wire.Ticket{Pool: "zai", User: "ci"}, client.HoldOptions{
		Observe: func(p client.Progress) {
			if p.Status.State == wire.Waiting {
				fmt.Println("waiting at position", p.Status.Position)
				first.Release()
			}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer second.Release()
	fmt.Println("granted")

	// Work runs under the slot's context, so that an eviction stops it.
	if _, err := c.Evict(ctx, wire.Eviction{Pool: "zai", ID: second.Ticket().ID}); err != nil {
		log.Fatal(err)
	}
	<-second.Context().Done()
	fmt.Println(context.Cause(second.Context()))
	// Output:
	// waiting at position 1
	// granted
	// the ticket has ended (evicted from pool zai)
}
