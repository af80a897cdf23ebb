package faults

import (
	"net/http"
	"regexp"
	"testing"
	"time"
)

// startWithoutINFOInScripts imitates Redis Cloud. INFO has another name on the servers, and
// only a command that comes through their address is given that name.
func startWithoutINFOInScripts(t *testing.T, args ...string) *failover {
	f := startFailover(t, append(args, "--rename-command", "info", "xnfo")...)
	command := regexp.MustCompile(`(?i)(\*\d\r\n\$4\r\n)info\r\n`)
	f.address.rewriteBy(func(data []byte) []byte { return command.ReplaceAll(data, []byte("${1}xnfo\r\n")) })
	return f
}

func TestAFailoverIsNoticedWhereScriptsMayNotCallINFO(t *testing.T) {
	t.Parallel()
	f := startWithoutINFOInScripts(t)
	d := deploy(t, "--redis", "redis://"+f.address.addr)
	d.wantStatus(http.StatusOK, d.replicas[0], "/v1/release", ticketIn("p", "any"))
	p := d.fullPoolAfter("p", f.detachStandby)
	f.promoteStandby()
	p.servesEveryoneInOrder()
}

// A hosted Redis has a proxy of its own, which keeps connections open through a failover.
func TestAFailoverThatClosesNoConnectionIsNoticedWhereScriptsMayNotCallINFO(t *testing.T) {
	t.Parallel()
	f := startWithoutINFOInScripts(t, "--enable-debug-command", "yes")
	d := deploy(t, "--redis", "redis://"+f.address.addr)
	d.wantStatus(http.StatusOK, d.replicas[0], "/v1/release", ticketIn("p", "any"))
	p := d.fullPoolAfter("p", func() { f.primary.do("save") })
	atOnce := f.primary.client.TxPipeline()
	atOnce.Do(t.Context(), "debug", "reload", "nosave")
	atOnce.Do(t.Context(), "debug", "change-repl-id")
	_, err := atOnce.Exec(t.Context())
	must(t, err)
	p.servesEveryoneInOrder()
}

func TestARedisThatTakesOverASecondToAnswerStillGrants(t *testing.T) {
	t.Parallel()
	const latency = 1050 * time.Millisecond
	for name, slowFromTheStart := range map[string]bool{"once connected": false, "from the start": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, path := newDeployment(t), startProxy(t, startRedis(t).Addr)
			if slowFromTheStart {
				path.delay(latency)
			}
			r := d.addReplica(nil, "--redis", "redis://"+path.addr)
			if !slowFromTheStart {
				d.wantStatus(http.StatusOK, r, "/v1/release", ticketIn("p", "any"))
				path.delay(latency)
			}
			p := d.newPool("p")
			p.addJob()
			p.untilGranted()
		})
	}
}
