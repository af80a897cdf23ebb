package redisgate

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"capsvc/wire"
)

// A poolFault is the failure of one pool's own keys, in a Redis that works.
type poolFault struct{ refusal *wire.Error }

func (f poolFault) Error() string { return f.refusal.Message }
func (f poolFault) Unwrap() error { return f.refusal }

// use makes one exchange with Redis, and words its failure for callers.
func (g *Gate) use(ctx context.Context, exchange func(context.Context) error) error {
	if unfit := g.unfit.Load(); unfit != nil {
		return unfit
	}
	start := time.Now()
	limited, cancel := context.WithTimeout(ctx, g.timeout())
	defer cancel()
	err := exchange(limited)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	g.cfg.Observer.RedisCall(time.Since(start), err)
	if err == nil || errors.Is(err, errUnexpectedReply) {
		return err
	}
	g.changes.Add(1)
	if limited.Err() != nil || os.IsTimeout(err) {
		g.noteTimeout()
	}
	failure := g.explain(err)
	g.logFailure(failure)
	return failure
}

// logFailure logs at most once in 10 s.
func (g *Gate) logFailure(err error) {
	if now, last := time.Now().Unix(), g.lastLog.Load(); now-last >= 10 && g.lastLog.CompareAndSwap(last, now) {
		g.cfg.Log.Error("cannot use Redis", "error", err)
	}
}

func (g *Gate) explain(err error) error {
	text := err.Error()
	switch {
	case redis.HasErrorPrefix(err, "FORMAT"):
		_, text, _ = strings.Cut(text, "FORMAT ")
		return poolFault{wire.Errorf(wire.RedisUnreachable, "%s", text)}
	case strings.Contains(text, "WRONGTYPE"), redis.HasErrorPrefix(err, "user_script:"): // the latter is an error of Lua's own
		return poolFault{wire.Errorf(wire.RedisUnreachable,
			"this pool's keys in Redis are damaged (%v); delete %s:{POOL}:*, and running replicas and clients will restore it", err, g.cfg.Prefix)}
	}
	return wire.Errorf(wire.RedisUnreachable, "capsvc cannot use Redis (%v); %s", err, g.advice(err))
}

func deniedByACL(text string) bool {
	return strings.Contains(text, "NOPERM") || strings.Contains(text, "ACL failure") || strings.Contains(text, "user executing the script can't")
}

// advice names the likely cause of a failure, and what to change.
func (g *Gate) advice(err error) string {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, badName := errors.AsType[*net.DNSError](err)
	switch text := err.Error(); {
	case redis.IsAuthError(err):
		return "check the user and password in --redis"
	case deniedByACL(text):
		return "give capsvc's Redis user the ACL in docs/failures.md"
	case strings.Contains(text, "READONLY"):
		return "it is a read-only replica: point --redis at the primary"
	case strings.Contains(text, "DB index is out of range"):
		return "it has no such database: change the number at the end of --redis"
	case badCertificate:
		return "its certificate is not trusted: name its authority in SSL_CERT_FILE, or use the host name that it is for"
	case badName:
		return "check the host name in --redis"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "nothing listens there: start Redis, or check the host and port in --redis"
	case notTLS:
		return "it does not speak TLS: start --redis with redis://"
	}
	const general = "try again, and if it lasts, check Redis and --redis"
	// A server that expects TLS hangs up on plain text, and one that does not may just keep waiting.
	if g.redis.tls && os.IsTimeout(err) {
		return general + ", which starts with redis:// for a server without TLS"
	} else if !g.redis.tls && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) {
		return general + ", which starts with rediss:// for a server with TLS"
	}
	return general
}
