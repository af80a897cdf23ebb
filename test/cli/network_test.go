//go:build unix

package cli

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"capsvc/wire"
)

func TestHoldersKeepTheirSlotsThroughADropShorterThanTheGrace(t *testing.T) {
	const holders = 4
	for name, c := range map[string]struct {
		drop  time.Duration
		grace string
		state linkState
	}{
		"1.2 s of resets":  {1200 * time.Millisecond, "2s", resetting},
		"1.2 s of silence": {1200 * time.Millisecond, "2s", swallowing},
		"3 s of resets":    {3 * time.Second, "5s", resetting},
		"3 s of silence":   {3 * time.Second, "5s", swallowing},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "--cap", strconv.Itoa(holders), "--grace", c.grace)
			link := f.newLink(f.url, 150*time.Millisecond)
			for range holders {
				f.run(await("never"), "--url", link.url)
			}
			f.untilParked(holders)
			f.acquire(wire.Ticket{ID: "waiter"})
			time.Sleep(time.Second) // A renew that has only just begun is not repeated at once.
			link.cut(c.state)
			time.Sleep(c.drop)
			link.mend()
			f.untilParked(holders)
			f.equal(f.acquire(wire.Ticket{ID: "waiter"}).State, wire.Waiting)
		})
	}
}

// tlsGateway serves the service over TLS, and has commands trust its certificate.
func (f *fixture) tlsGateway(http2 bool) *httptest.Server {
	target, err := url.Parse(f.url)
	f.must(err)
	proxy, quiet := httputil.NewSingleHostReverseProxy(target), log.New(io.Discard, "", 0)
	gateway := httptest.NewUnstartedServer(proxy)
	proxy.ErrorLog, gateway.Config.ErrorLog = quiet, quiet
	gateway.EnableHTTP2 = http2
	gateway.StartTLS()
	f.Cleanup(gateway.Close)
	f.write("authority.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})))
	f.env = append(f.env, "SSL_CERT_FILE=authority.pem")
	return gateway
}

func TestAHolderLeavesASilentConnectionBeforeItsLeaseEnds(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP 1": false, "HTTP 2": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "--lease", "4s")
			link := f.newLink(f.tlsGateway(http2).URL, 0)
			f.run(await("never"), "--url", link.url)
			f.untilParked(1)
			link.silence()
			silencedAt := f.pool().Holders[0].HeldMS
			f.until("a lease and more has passed", func() bool {
				holders := f.pool().Holders
				return len(holders) == 0 || holders[0].HeldMS > silencedAt+5000
			})
			f.equal(len(f.pool().Recent), 0)
		})
	}
}

func TestAPoolNamedWithDotsCanBePausedThroughAGatewayThatCleansPaths(t *testing.T) {
	f := newFixture(t)
	target, err := url.Parse(f.url)
	f.must(err)
	cleaner := http.NewServeMux()
	cleaner.Handle("/", httputil.NewSingleHostReverseProxy(target))
	gateway := httptest.NewServer(cleaner)
	defer gateway.Close()
	for _, name := range []string{".", ".."} {
		f.capsvc("pause", name, "--url", gateway.URL).exits(0).prints(name+": ", "PAUSED")
	}
}

func TestAConnectionThatTheUserCanMendSaysHow(t *testing.T) {
	f := newFixture(t)
	secure := f.tlsGateway(false).URL
	redirect := httptest.NewServer(http.RedirectHandler(secure, http.StatusPermanentRedirect))
	defer redirect.Close()
	check := func(address, remedy string) {
		job := f.run("true", "--url", address).says("waiting: ")
		if said := f.file(job.err); !strings.Contains(said, remedy) {
			t.Errorf("for %s, want %q in: %s", address, remedy, said)
		}
	}
	check(strings.Replace(secure, "https:", "http:", 1), "start CAPSVC_URL with https://")
	check(redirect.URL, "start CAPSVC_URL with https://")
	check(strings.Replace(f.url, "http:", "https:", 1), "start CAPSVC_URL with http://")
	check(strings.Replace(secure, "127.0.0.1", "localhost", 1), "that the certificate is for")
	check("http://no..name", "check the host's name") // Such a name is never sent to a name server.
	f.env = nil
	check(secure, "add the certificate's authority")
}
