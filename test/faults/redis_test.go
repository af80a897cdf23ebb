package faults

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"capsvc/internal/redistest"
)

// A redisServer is a Redis server, and the test's own connection to it.
type redisServer struct {
	*redistest.Server
	t      *testing.T
	client *redis.Client
}

func startRedis(t *testing.T, args ...string) *redisServer {
	return connectTo(t, redistest.Start(t, append([]string{"--repl-diskless-sync-delay", "0"}, args...)...), "")
}

func connectTo(t *testing.T, server *redistest.Server, password string) *redisServer {
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Password: password, Protocol: 2})
	t.Cleanup(func() { client.Close() })
	return &redisServer{Server: server, t: t, client: client}
}

func (s *redisServer) do(args ...any) any {
	s.t.Helper()
	result, err := s.client.Do(s.t.Context(), args...).Result()
	must(s.t, err)
	return result
}

func (s *redisServer) keys(pattern string) []string {
	s.t.Helper()
	keys, err := s.client.Keys(s.t.Context(), pattern).Result()
	must(s.t, err)
	return keys
}

// info is a field of INFO, or empty if there is none to be had.
func (s *redisServer) info(field string) string {
	_, rest, _ := strings.Cut(s.client.Info(s.t.Context()).Val(), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func (s *redisServer) freeze() { must(s.t, s.Process().Signal(syscall.SIGSTOP)) }
func (s *redisServer) thaw()   { must(s.t, s.Process().Signal(syscall.SIGCONT)) }

// follow makes this server a replica, and returns once it has the data.
func (s *redisServer) follow(primaryAddr string) {
	s.t.Helper()
	s.do("replicaof", "127.0.0.1", portOf(primaryAddr))
	s.untilSynced()
}

func (s *redisServer) untilSynced() {
	s.t.Helper()
	redistest.Until(s.t, "the Redis replica has the data", func() bool { return slices.Contains(s.do("role").([]any), "connected") })
}

// fallBehind lets this replica catch up, and then keeps it from receiving any more.
func (s *redisServer) fallBehind(primary *redisServer) {
	s.t.Helper()
	offset := func(of *redisServer) int {
		n, _ := strconv.Atoi(of.info("master_repl_offset"))
		return n
	}
	now := offset(primary)
	redistest.Until(s.t, "the Redis replica catches up", func() bool { return offset(s) >= now })
	s.do("config", "set", "masteruser", "nobody", "masterauth", "wrong")
	s.do("client", "kill", "type", "master")
}

// missedAGrant makes sure that this replica has the state that fullPoolAfter copied.
func (s *redisServer) missedAGrant(pool string) {
	s.t.Helper()
	conn := s.client.Conn()
	defer conn.Close()
	conn.ReadOnly(s.t.Context()) // a Cluster replica needs it, and any other refuses it
	if held, err := conn.ZCard(s.t.Context(), keyOf(pool, "holders")).Result(); held != defaultCap-1 {
		s.t.Fatalf("the Redis replica has %d holders (%v)", held, err)
	}
}

func (s *redisServer) runsScripts() bool {
	return strings.Contains(s.client.Info(s.t.Context(), "commandstats").Val(), "cmdstat_eval:")
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}
