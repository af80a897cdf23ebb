package deploy

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTheRouteLeadsToTheServiceAndCutsNoCallShort(t *testing.T) {
	all := render(t, "k8s/base")
	var route struct {
		Spec struct {
			Rules []struct {
				BackendRefs []struct {
					Name string
					Port int
				}
				Timeouts struct{ Request, BackendRequest string }
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(all["HTTPRoute/capsvc"].text), &route))
	if len(route.Spec.Rules) == 0 {
		t.Fatal("k8s/base has no HTTPRoute with a rule")
	}
	for _, rule := range route.Spec.Rules {
		backend := rule.BackendRefs[0]
		if ports := all["Service/"+backend.Name].Spec.Ports; len(ports) != 1 || ports[0].Port != backend.Port {
			t.Errorf("the route leads to %+v, whose Service has the ports %v", backend, ports)
		}
		if rule.Timeouts.Request != "0s" || rule.Timeouts.BackendRequest != "0s" {
			t.Errorf("the event stream never ends, but the timeouts are %+v", rule.Timeouts)
		}
	}
}
