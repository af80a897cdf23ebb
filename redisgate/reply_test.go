package redisgate

import (
	"errors"
	"testing"
)

func TestAReplyThatIsNotUnderstoodIsAnError(t *testing.T) {
	const header = "1\t2\t0\t3\tidle\tsubagent\t4\t0"
	reply := func(calls int, rows ...string) error { _, err := parseReply(append(rows, ""), calls); return err }
	answer := func(text string) error { _, err := parseTicketAnswer(text, ""); return err }
	_, listing := parseListing("p", "guest\tx", 0)
	if err := errors.Join(reply(0, header, "granted\ta\t1"), answer("held\t1\t0\t0")); err != nil {
		t.Fatal(err)
	}
	for name, err := range map[string]error{
		"a missing answer":    reply(1, header, ""),
		"a new kind of event": reply(0, header, "dozed\ta\t1"),
		"a missing field":     answer("held\t1\t0"),
		"an extra field":      answer("held\t1\t0\t0\t0"),
		"a word for a number": answer("held\tfirst\t0\t0"),
		"a new kind of row":   listing,
		"a new refusal":       new(Config).refusal("refused\tweather"),
	} {
		if !errors.Is(err, errUnexpectedReply) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
