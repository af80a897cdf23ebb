package proxy

import (
	"context"
	"errors"

	"capsvc/client"
	"capsvc/wire"
)

// ErrNoTokens means that the service would take any key for a valid one.
var ErrNoTokens = errors.New("--team needs a service that has tokens: start that with --tokens-file")

// Check asks the service whether this proxy can work. An error that is neither ErrNoTokens nor
// client.Refused is an outage, which may pass.
func (p *Proxy) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, awayAfter)
	defer cancel()
	me, err := p.Client.Me(ctx)
	switch {
	case p.Team && me.Auth == wire.NoAuth:
		return ErrNoTokens
	case p.Team && errors.Is(err, client.ErrToken): // It needs no token of its own.
		return nil
	}
	return err
}
