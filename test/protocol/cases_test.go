// Package protocol runs cases.json against the Go client. README.md describes the file.
package protocol

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
)

//go:embed cases.json
var casesJSON []byte

type fields = map[string]any

type table struct {
	Ticket  fields
	Answers map[string]answer
	Cases   []protocolCase
}

type protocolCase struct {
	Name        string
	Ticket      fields
	Each        []string
	MaxOutageMS int  `json:"max_outage_ms"`
	NoSlot      bool `json:"no_slot"`
	Steps       []step
}

type step struct {
	Call    string
	Parks   *bool
	AfterMS []int `json:"after_ms"`
	Body    fields
	Answer  string

	Expect   string
	Do       string
	Response *answer
	QuietMS  int `json:"quiet_ms"`
}

type answer struct {
	Status  int
	Headers map[string]string
	JSON    fields
	Text    string
	DelayMS int `json:"delay_ms"`
	Close   bool
}

// The cases run on a simulated clock, which also fails any that leaves a goroutine behind.
func TestTheClientFollowsTheProtocol(t *testing.T) {
	var all table
	decodeStrictly(t, casesJSON, &all)
	for _, c := range all.Cases {
		variants := c.Each
		if variants == nil {
			variants = []string{""}
		}
		for _, variant := range variants {
			answers := maps.Clone(all.Answers)
			answers["EACH"] = answers[variant]
			t.Run(strings.TrimSuffix(c.Name+"/"+variant, "/"), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { runCase(t, c, all.Ticket, answers) })
			})
		}
	}
}

func runCase(t *testing.T, c protocolCase, ticket fields, answers map[string]answer) {
	service := newStandIn(t)
	ticket = maps.Clone(ticket)
	maps.Copy(ticket, c.Ticket)
	caller := newCaller(t, c, ticket)
	for i, s := range c.Steps {
		t.Logf("step %d", i+1)
		switch {
		case s.Call != "":
			call := service.expectCall(s)
			if s.Answer != "" {
				service.answer(call, answers[s.Answer])
			}
		case s.Expect != "":
			caller.expect(s.Expect)
		case s.Do != "":
			caller.do(s.Do, s.Response)
		default:
			service.expectQuiet(milliseconds(s.QuietMS))
		}
	}
}

func decodeStrictly(t *testing.T, data []byte, into any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		t.Fatal(err)
	}
}
