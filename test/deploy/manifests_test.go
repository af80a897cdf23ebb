package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	adminToken    = "admin-0123456789abcdef0123456789"
	memberToken   = "member-0123456789abcdef0123456789"
	redisPassword = "00112233445566778899aabbccddeeff"
)

// A manifest has the fields that these tests read, of whichever kind.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template struct{ Spec podSpec }
		Ports    []struct{ Port int }
	}

	text string
}

type podSpec struct {
	EnableServiceLinks *bool
	Containers         []container
}

type container struct {
	Command, Args []string
	EnvFrom       []struct{ ConfigMapRef struct{ Name string } }
	Env           []struct {
		Name, Value string
		ValueFrom   *struct{ SecretKeyRef struct{ Name, Key string } }
	}
	Ports                                       []struct{ ContainerPort int }
	VolumeMounts                                []struct{ MountPath string }
	StartupProbe, ReadinessProbe, LivenessProbe struct{ HTTPGet struct{ Path string } }
}

// manifests are keyed by KIND/NAME.
type manifests map[string]manifest

func render(t *testing.T, folder string) manifests {
	t.Helper()
	all := manifests{}
	for text := range strings.SplitSeq(output(t, tool(t, "kubectl", "kustomize", folder)), "\n---\n") {
		m := manifest{text: text}
		must(t, yaml.Unmarshal([]byte(text), &m))
		all[m.Kind+"/"+m.Metadata.Name] = m
	}
	return all
}

// process resolves a workload's arguments and environment as the kubelet does.
// Secrets are keyed by NAME/KEY.
func (all manifests) process(t *testing.T, workload string, secrets map[string]string) (process, container) {
	t.Helper()
	pod := all[workload].Spec.Template.Spec
	if pod.EnableServiceLinks == nil || *pod.EnableServiceLinks {
		t.Fatalf("%s would also get the variables of service links", workload)
	}
	c := pod.Containers[0]
	var p process
	var references []string
	set := func(name, value string) {
		p.env = append(p.env, name+"="+value)
		references = append(references, "$("+name+")", value)
	}
	for _, source := range c.EnvFrom {
		for name, value := range all["ConfigMap/"+source.ConfigMapRef.Name].Data {
			set(name, value)
		}
	}
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			set(variable.Name, strings.NewReplacer(references...).Replace(variable.Value))
			continue
		}
		ref := variable.ValueFrom.SecretKeyRef
		value, ok := secrets[ref.Name+"/"+ref.Key]
		if !ok {
			t.Fatalf("%s needs the Secret %v", workload, ref)
		}
		set(variable.Name, value)
	}
	p.args = process{args: append(c.Command, c.Args...)}.mapped(references...).args
	return p, c
}

// projectTokens fills a Secret's volume as the kubelet does, by swapping a link to a folder.
func projectTokens(t *testing.T, volume, tokens string) {
	t.Helper()
	version, err := os.MkdirTemp(volume, "..version")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(version, "tokens"), []byte(tokens), 0o440))
	must(t, os.Symlink(filepath.Base(version), filepath.Join(volume, "..next")))
	must(t, os.Rename(filepath.Join(volume, "..next"), filepath.Join(volume, "..data")))
	if err := os.Symlink("..data/tokens", filepath.Join(volume, "tokens")); !os.IsExist(err) {
		must(t, err)
	}
}
