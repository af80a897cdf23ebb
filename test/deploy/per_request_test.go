package deploy

import (
	"net/http"
	"testing"
)

// The order shows that no other setting in the files undoes what comes with a slot per request.
func expectPerRequest(t *testing.T, admin caller) {
	t.Helper()
	if pool := admin.await(http.StatusOK, "PATCH", "/v1/pools/zai", `{"paused":false}`); pool["per"] != "request" || pool["order"] != "fair" {
		t.Errorf("the pool is %v", pool)
	}
}

func TestOneWordInTheManifestsGivesASlotPerRequest(t *testing.T) {
	d, _ := deployBase(t)
	d.process = d.process.mapped("CAPSVC_PER=subagent", "CAPSVC_PER=request")
	_, admin := d.replica()
	expectPerRequest(t, admin)
}
