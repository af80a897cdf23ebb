package proxy

import "testing"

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

func FuzzNoBodyMakesReadingItPanic(f *testing.F) {
	for _, body := range []string{"", "{", `{"model"`, `{"messages":"}{\"{"}`, `{"input":[{{"}]`, `{"messages":[}}{]}`, "--b\r\n:\r\n"} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(_ *testing.T, body []byte) {
		readContents(body).endsInPrompt()
		modelInForm("multipart/form-data; boundary=b", body)
	})
}
