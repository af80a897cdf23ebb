package httpapi

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const rereadInterval = 250 * time.Millisecond

// Tokens says who may call.
type Tokens struct {
	shared []credential
	path   string
	text   string // of the file, when it was loaded
	all    atomic.Pointer[[]credential]
}

// Digests have one length, so comparing them tells nothing of a token's.
type credential struct {
	digest [sha256.Size]byte
	identity
}

// LoadTokens takes a shared admin token, a file of users' tokens, or both. It returns nil
// if both are empty. Its errors never quote a token.
func LoadTokens(shared, path string) (*Tokens, error) {
	if shared == "" && path == "" {
		return nil, nil
	}
	t := &Tokens{path: path}
	if shared != "" {
		t.shared = []credential{{sha256.Sum256([]byte(shared)), identity{admin: true}}}
	}
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--tokens-file: %w", err)
		}
		t.text = string(text)
	}
	if err := t.use(t.text); err != nil {
		return nil, err
	}
	if len(*t.all.Load()) == 0 {
		return nil, errors.New("--tokens-file has no tokens; add a line with: capsvc token NAME >> FILE")
	}
	return t, nil
}

func (t *Tokens) use(text string) error {
	credentials, err := parseTokens(text)
	if err != nil {
		return fmt.Errorf("--tokens-file %s: %w", t.path, err)
	}
	credentials = append(credentials, t.shared...)
	t.all.Store(&credentials)
	return nil
}

// Follow rereads the file until ctx ends. A change counts once two reads agree, so a file
// caught half written locks nobody out. A faulty file is logged, and the old tokens stay.
func (t *Tokens) Follow(ctx context.Context) {
	if t == nil || t.path == "" {
		return
	}
	type reading struct{ text, failure string }
	applied := reading{text: t.text}
	previous := applied
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rereadInterval):
		}
		text, err := os.ReadFile(t.path)
		now := reading{text: string(text)}
		if err != nil {
			now.failure = err.Error()
		}
		if now == previous && now != applied {
			if applied = now; err == nil {
				err = t.use(now.text)
			}
			if err != nil {
				slog.Error("keeping the old tokens", "error", err)
			} else {
				slog.Info("reread the tokens file", "tokens", len(*t.all.Load())-len(t.shared))
			}
		}
		previous = now
	}
}

func (t *Tokens) lookUp(token string) (who identity, ok bool) {
	digest := sha256.Sum256([]byte(token))
	for _, c := range *t.all.Load() {
		if subtle.ConstantTimeCompare(c.digest[:], digest[:]) == 1 {
			who, ok = c.identity, true
		}
	}
	return who, ok
}

// users are the names in the tokens file, if there is one, in order.
func (t *Tokens) users() []string {
	names := []string{}
	if t == nil {
		return names
	}
	for _, c := range *t.all.Load() {
		if c.user != "" {
			names = append(names, c.user)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
