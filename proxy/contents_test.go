package proxy

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestOnlyAPersonsWordsAtTheEndAreAPrompt(t *testing.T) {
	const earlier = `{"messages":[{"role":"user","content":"first"},{"role":"assistant","content":"}"},`
	for last, want := range map[string]bool{
		`{"role":"user","content":"hello"}`:                                                       true,
		`{ "content": "a \"{ in C:\\", "role": "user" } , {"role":"system","content":"{{"}`:       true,
		`{"role":"user","content":[{"text":"<system-reminder>"},{"type":"text","text":"hello"}]}`: true,
		`{"role":"user","content":[{"text":"<system-reminder>"}]}`:                                false,
		`{"role":"user","content":[{"type":"tool_result"},{"text":"more"}]}`:                      false,
		`{"role":"tool","content":"{\"role\":\"user\",\"content\":\"quoted\"}"}`:                  false,
		`{"type":"function_call_output","output":{"role":"user","content":"nested"}}`:             false,
	} {
		if got := readContents([]byte(earlier + last + "]}")).endsInPrompt(); got != want {
			t.Errorf("got %t for %s", got, last)
		}
	}
}

func FuzzLongStringsChangeNothingThatIsRead(f *testing.F) {
	for _, piece := range []string{"x", `\`, `"`, `\"}`, "\x00", "é\n", `","model":"other`} {
		for shift := range uint8(6) {
			f.Add(piece, shift)
		}
	}
	f.Fuzz(func(t *testing.T, piece string, shift uint8) {
		long := strings.Repeat("x", int(shift)) + strings.Repeat(piece+piece, longString)
		said := func(text string) any { return []any{map[string]any{"role": "user", "content": text}} }
		for _, c := range []struct {
			input  any
			prompt bool
		}{{said("hello" + long), true}, {said("<system-reminder>" + long), false}, {long, false}} {
			// The fields are written in this order, so the longer name could displace the model.
			body, err := json.Marshal(map[string]any{"input": c.input, "model": "m", "model" + long + "x": "other", "tools": []any{long}})
			if read := readContents(body); err != nil || read.model != "m" || !read.offersTools || read.endsInPrompt() != c.prompt {
				t.Errorf("read the model %q in %s, with %v", read.model, body, err)
			}
		}
	})
}

func TestModelsNameIsReadWholeHoweverItIsEscaped(t *testing.T) {
	body := `{"model":"` + strings.Repeat(`\u006d`, longestName) + `"}`
	if got := readContents([]byte(body)).model; got != strings.Repeat("m", longestName) {
		t.Errorf("the model is %q", got)
	}
}

func FuzzNoBodyMakesReadingItPanic(f *testing.F) {
	for _, body := range []string{"", "{", `{"model"`, `{"messages":"}{\"{"}`, `{"input":[{{"}]`, `{"messages":[}}{]}`, "--b\r\n:\r\n"} {
		f.Add([]byte(body))
		f.Add([]byte(body + `"` + strings.Repeat(`\`, longString+1)))
	}
	f.Fuzz(func(_ *testing.T, body []byte) {
		readContents(body).endsInPrompt()
		modelInForm("multipart/form-data; boundary=b", body)
	})
}
