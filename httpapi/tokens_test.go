package httpapi

import (
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"capsvc/redisgate"
)

const (
	token1 = "SECRETONEAAAAAAAAAAAAAAAAA"
	token2 = "SECRETTWOAAAAAAAAAAAAAAAAA"
	token3 = "SECRETTHREEAAAAAAAAAAAAAAA"
)

// Tokens as capsvc, openssl (hex and base64) and uuidgen print them.
var randomTokens = []string{
	token1, "3f9a8b7c6d5e4f30a1b2c3d4e5f60718", "q8Zk+v1LmW0xT7yR/4bNc2HdJ9sPa5Ue", "1b4e28ba-2fa1-41d2-883f-0016d3cca427",
}

var names = []string{
	"dev-1", "admin", "batch", "zoë", "a.long.name@example.com", "continuous-integration-20270101",
	"averylongusername1985", "TheNightlyReviewBot", "runner-3f9a8b7c6d5e",
}

func writeTokens(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tokensFile(t *testing.T, text string) (*Tokens, string) {
	path := writeTokens(t, text)
	tokens, err := LoadTokens("", path)
	if err != nil {
		t.Fatal(err)
	}
	go tokens.Follow(t.Context())
	return tokens, path
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func TestTokenNamesTheUserWhoTouchesOnlyTheirOwn(t *testing.T) {
	tokens, _ := tokensFile(t, "\ufeff# team\r\n\r\n "+token1+"\tone \r\n"+token2+" two # left\r"+token3+" lead ADMIN")
	s := start(t, redisgate.Embedded, tokens)
	const ticket = `{"pool":"p","id":"a","user":"two"}`
	for _, path := range []string{"/slots", "/metrics", "/", "/v1/events", "/v1/me"} {
		s.want(401, "needs a token", "GET "+path, "")
	}
	for _, path := range []string{"/healthz", "/readyz", "/openapi.yaml", "/plugin.tgz", PluginPath()} {
		s.want(200, "", "GET "+path, "", "Host: capsvc.example")
	}
	s.want(401, "does not know", "POST /v1/acquire", ticket, bearer(token1[1:]))
	s.want(200, "held", "POST /v1/acquire", ticket, bearer(token1))
	s.want(200, `"user": "one"`, "GET /slots", "", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(":"+token2)))
	for _, path := range []string{"acquire", "renew", "release"} {
		s.want(403, "another user's", "POST /v1/"+path, ticket, bearer(token2))
	}
	s.want(403, "admin", "POST /v1/evict", `{"pool":"p","id":"a"}`, bearer(token1))
	s.want(403, "admin", "PATCH /v1/pools/p", `{"cap":9}`, bearer(token1))
	s.want(403, "another origin", "PATCH /v1/pools/p", `{"cap":9}`, bearer(token3), "Sec-Fetch-Site: cross-site")
	s.want(200, "released", "POST /v1/release", ticket, "Authorization: bearer  "+token3)
}

func TestTokensFileIsRereadAndARevokedStreamEnds(t *testing.T) {
	tokens, path := tokensFile(t, token1+" one")
	s := start(t, redisgate.Embedded, tokens)
	stream := s.open("GET /v1/events", "", bearer(token1))
	defer stream.Body.Close()
	if err := os.WriteFile(path, []byte(token2+" one"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(stream.Body); err != nil {
		t.Fatal(err)
	}
	s.want(401, "", "GET /slots", "", bearer(token1))
	s.want(200, "", "GET /slots", "", bearer(token2))
}

func wantRefused(t *testing.T, text, part string) {
	t.Helper()
	_, err := LoadTokens("", writeTokens(t, text))
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("%q: got %v, want an error with %q and no token", text, err, part)
	}
}

func TestFaultyTokensFileNamesTheLineAndNoToken(t *testing.T) {
	for text, want := range map[string]string{
		token1:                              "line 1: it must be TOKEN NAME",
		"\n" + token1 + " first last":       "line 2: it must be TOKEN NAME",
		token1 + " one\n" + token1 + " two": "lines 1 and 2",
		"\xff\xfeS\x00E\x00 \x00a":          "UTF-16",
		"SECRET-15-chars one":               "at least 16 characters",
		"TOKEN NAME":                        "at least 16 characters",
		"//" + token1 + " revoked":          "must start with #",
		"-------------------- admins":       "must start with #",
		"a.long.name@example.com admin":     "must be a random token",
	} {
		wantRefused(t, text, want)
	}
}

func TestASwappedLineGrantsNothing(t *testing.T) {
	for _, name := range names {
		for _, token := range append(randomTokens, "correct-horse-battery-staple") {
			wantRefused(t, name+" "+token, "line 1")
			wantRefused(t, name+" "+token+" admin", "line 1")
		}
	}
}

func TestALineAppendedWithNoNewlineBeforeItGrantsNothing(t *testing.T) {
	for _, last := range []string{"dev-1", "dev-1 ", "dev-1 batch", "a.long.name@example.com"} {
		for _, token := range randomTokens {
			for _, rest := range append(names, "", "admin batch", "batch admin") {
				wantRefused(t, token2+" "+last+token+" "+rest+"\n", "line 1")
			}
		}
	}
}

func wantIdentity(t *testing.T, line string, want identity) {
	t.Helper()
	if credentials, err := parseTokens(line); err != nil || credentials[0].identity != want {
		t.Errorf("%q: got %+v, %v; want %+v", line, credentials, err, want)
	}
}

func TestAnyUsualNameGoesWithAnyRandomToken(t *testing.T) {
	for _, name := range names {
		for _, token := range randomTokens {
			wantIdentity(t, token+" "+name, identity{user: name})
			wantIdentity(t, token+" "+name+" Batch admin", identity{user: name, admin: true, batch: true})
		}
	}
	wantIdentity(t, "just-sixteen-now dev-1", identity{user: "dev-1"})
}

func TestAMadeLineIsReadAsItWasMeant(t *testing.T) {
	for _, name := range names {
		for _, want := range []identity{{user: name}, {user: name, admin: true}, {user: name, batch: true}} {
			line, err := NewTokenLine(name, want.admin, want.batch)
			if err != nil {
				t.Fatal(err)
			}
			wantIdentity(t, line, want)
		}
	}
	for _, name := range []string{"", "two words", "dev-1 admin", "#dev", "dev #1", "a\x01b", token1} {
		if line, err := NewTokenLine(name, false, false); err == nil {
			t.Errorf("the name %q gave the line %q", name, line)
		}
	}
}

func FuzzTokensFile(f *testing.F) {
	f.Add("\ufeff" + token1 + " one\r\n# note\n" + token2 + " two admin # note\n")
	f.Fuzz(func(t *testing.T, text string) {
		credentials, _ := parseTokens(text)
		for _, c := range credentials {
			if c.user == "" || strings.ContainsFunc(c.user, unicode.IsControl) || c.admin && !strings.Contains(strings.ToLower(text), "admin") {
				t.Fatalf("%+v", c.identity)
			}
		}
	})
}
