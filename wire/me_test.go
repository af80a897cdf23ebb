package wire_test

import (
	"strings"
	"testing"

	"capsvc/wire"
)

func TestADoubtfulNameIsToldTheNearestPool(t *testing.T) {
	d := wire.Directory{Configured: []string{"anthropic", "hosted", "zai"}, Aliases: map[string]string{"glm": "zai"}}
	for name, nearest := range map[string]string{"hostd": "hosted", "Hosted-Org": "hosted", "zai-coding-plan": "zai", "antropic": "anthropic"} {
		if doubt := d.Doubt(name); !strings.HasSuffix(doubt, `"`+nearest+`"`) {
			t.Errorf("%s: %s", name, doubt)
		}
	}
	if doubts := d.Doubt(" ZAI") + d.Doubt("glm") + (wire.Directory{}).Doubt("any"); doubts != "" {
		t.Error(doubts)
	}
}
