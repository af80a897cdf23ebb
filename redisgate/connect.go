package redisgate

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// A connection is a client for whatever Config.Redis names.
type connection struct {
	redis.UniversalClient
	db       int
	tls      bool
	embedded *miniredis.Miniredis // nil for a real Redis
}

// go-redis would take a dead address for seconds, and ignore deadlines on the socket.
const dialTimeout = time.Second

func connect(address string, cluster bool) (connection, error) {
	if address == Embedded {
		store := miniredis.NewMiniRedis()
		// These connections have no buffer, so a pipeline of commands would deadlock.
		dial := func(context.Context, string, string) (net.Conn, error) { return store.Dial() }
		return connection{UniversalClient: redis.NewClient(&redis.Options{Dialer: dial, ReadTimeout: -1}), embedded: store}, nil
	}
	// The parsers' own errors quote parts of the URL, and a password with an unescaped
	// "/", "?" or "#" ends up in any of those parts. So none of their text is passed on.
	u, err := url.Parse(address)
	if err == nil {
		u.Scheme = strings.Replace(u.Scheme, "valkey", "redis", 1)
	}
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Host == "" || strings.Contains(address, "#") || strings.Contains(u.Path, "@") {
		return connection{}, errors.New(`--redis must be "embedded" or a URL such as redis://USER:PASSWORD@HOST:6379/0, with special characters in the password percent-encoded`)
	}
	conn, err := dial(u, cluster)
	if err != nil {
		return connection{}, errors.New("--redis has a database number or an option that is not understood; the path is a number, and options are such as master_name=NAME, addr=HOST:PORT and password=SECRET")
	}
	conn.tls = u.Scheme == "rediss"
	return conn, nil
}

// dial makes the client. Each kind leaves out the two CLIENT commands that go-redis would
// greet Redis with, so that an ACL user needs neither, and speaks RESP2, which spares
// each call a look at the socket for push messages.
func dial(u *url.URL, cluster bool) (connection, error) {
	noNotices := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	switch {
	case cluster:
		o, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return connection{}, err
		}
		o.ContextTimeoutEnabled, o.DialTimeout, o.DialerRetries = true, dialTimeout, 1
		o.Protocol, o.DisableIdentity, o.MaintNotificationsConfig = 2, true, noNotices
		// A dead primary sends no redirection, and a silent one must not hold up the reload.
		o.ClusterStateReloadInterval, o.ReadTimeout = time.Second, redisTimeout
		return connection{UniversalClient: redis.NewClusterClient(o)}, nil
	case u.Query().Has("master_name"):
		return dialSentinels(u)
	default:
		o, err := redis.ParseURL(u.String())
		if err != nil {
			return connection{}, err
		}
		o.ContextTimeoutEnabled, o.DialTimeout, o.DialerRetries = true, dialTimeout, 1
		o.Protocol, o.DisableIdentity, o.MaintNotificationsConfig = 2, true, noNotices
		return connection{UniversalClient: redis.NewClient(o), db: o.DB}, nil
	}
}

func dialSentinels(u *url.URL) (connection, error) {
	o, err := redis.ParseFailoverURL(u.String())
	if err != nil {
		return connection{}, err
	}
	if o.MasterName == "" || o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly {
		return connection{}, errors.New("only a named primary can run the script")
	}
	// go-redis gives USER:PASSWORD@ to the Sentinels alone.
	if o.Username == "" && o.Password == "" {
		o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
	}
	o.ContextTimeoutEnabled, o.DialTimeout, o.DialerRetries = true, dialTimeout, 1
	o.Protocol, o.DisableIdentity = 2, true
	return connection{UniversalClient: redis.NewFailoverClient(o), db: o.DB}, nil
}

// replicationID asks the primary that has a key for the id that changes when it restarts or is replaced.
func (c connection) replicationID(ctx context.Context, key string) (string, error) {
	var primary redis.Cmdable = c
	if cluster, ok := c.UniversalClient.(*redis.ClusterClient); ok {
		var err error
		if primary, err = cluster.MasterForKey(ctx, key); err != nil {
			return "", err
		}
	}
	info, err := primary.Info(ctx, "replication").Result()
	return cmp.Or(infoField(info, "master_replid"), "none"), err
}

func (c connection) Close() error {
	err := c.UniversalClient.Close()
	if c.embedded != nil {
		c.embedded.Close()
	}
	return err
}
