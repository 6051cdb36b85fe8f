package render_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/internal/providertest"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
)

// input is the small provider "metal" in namespace "target", with a spec in YAML and further documents.
func input(t require.TestingT, spec, extra string) render.Input {
	provider := &providers.InfrastructureProvider{}
	provider.Namespace, provider.Name = "target", "metal"
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &provider.Spec))
	return render.Input{Provider: provider, Components: providertest.Provider{Name: "metal", Version: "v1.0.0", Extra: extra}.Release().Components}
}

func rendered(t require.TestingT, in render.Input) *render.Output {
	output, err := render.Render(in)
	require.NoError(t, err)
	return output
}

// at returns, as JSON, what a dotted path leads to in the object of a kind and name. Of a list it takes the first item.
func at(t require.TestingT, output *render.Output, object, path string) string {
	for _, candidate := range output.Objects {
		if candidate.GetKind()+"/"+candidate.GetName() == object {
			steps := strings.Split(strings.Replace(path, "pod", "spec.template.spec", 1), ".")
			parents := append(render.Maps(candidate.Object, steps[:len(steps)-1]...), nil)
			encoded, err := json.Marshal(parents[0][steps[len(steps)-1]])
			require.NoError(t, err)
			return string(encoded)
		}
	}
	return "absent"
}

func TestRenderMovesAndTrimsObjects(t *testing.T) {
	in := input(t, "", `
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving, namespace: released}
spec: {dnsNames: [metal.released.svc, other.example.com], commonName: metal.released.svc}
---
{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: wide}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: own-ca}
webhooks: [{clientConfig: {caBundle: LS0tLS1CRUdJTg==}}]`)
	in.AdditionalManifests = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: metal, namespace: kube-system, annotations: {role: '${POOLS:=a}'}}}"
	output := rendered(t, in)
	for _, test := range [][3]string{
		{"Namespace/released", "kind", "absent"},
		{"Service/metal", "metadata", `{"labels":{"cluster.x-k8s.io/provider":"infrastructure-metal","clusterctl.cluster.x-k8s.io":""},"name":"metal","namespace":"target"}`},
		{"Deployment/metal", "spec.template.metadata", `{"labels":{"app":"metal"}}`},
		{"ServiceAccount/metal", "metadata.annotations", `{"role":"a"}`},
		{"ClusterRoleBinding/metal", "subjects.namespace", `"target"`},
		{"ClusterRole/metal-aggregated", "rules", "null"},
		{"ClusterIssuer/wide", "metadata.namespace", "null"},
		{"ValidatingWebhookConfiguration/metal", "webhooks.clientConfig", `{"service":{"name":"metal","namespace":"target","path":"/v1.0.0"}}`},
		{"ValidatingWebhookConfiguration/metal", "metadata.annotations", `{"cert-manager.io/inject-ca-from":"target/serving"}`},
		{"MutatingWebhookConfiguration/own-ca", "webhooks.clientConfig.caBundle", `"LS0tLS1CRUdJTg=="`},
		{"Certificate/serving", "spec", `{"commonName":"metal.released.svc","dnsNames":["metal.target.svc","other.example.com"]}`},
		{"CustomResourceDefinition/widgets.metal.example.com", "status", "null"},
		{"Secret/metal-credentials", "data", `{"password":"bm9uZQ=="}`},
	} {
		assert.Equal(t, test[2], at(t, output, test[0], test[1]), "%s %s", test[0], test[1])
	}
}

func TestRenderReadsFilesAsEditorsSaveThem(t *testing.T) {
	clean := input(t, "", "")
	text := "---\n" + string(clean.Components)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for name, variant := range map[string]string{
		"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\uFEFF" + text, "UTF-16": utf16, "no last newline": strings.TrimSpace(text),
		"empty documents": strings.ReplaceAll(text, "---\n", "---  \n# nothing\n--- # next\n"),
	} {
		in := clean
		in.Components = []byte(variant)
		assert.Equal(t, rendered(t, clean), rendered(t, in), name)
	}
}

func TestRenderRefuses(t *testing.T) {
	for _, test := range []struct{ spec, extra, reason, message string }{
		{"", "{apiVersion: v1, kind: Namespace, metadata: {name: second}}", providers.ReasonFetch, "more than one Namespace"},
		{"", "a: [", providers.ReasonFetch, "document 11: malformed YAML: line 1"},
		{"", "a: *${PASSWORD:=hunter2}", providers.ReasonFetch, "malformed YAML; a variable's value may need quotes"},
		{"", "<html>Sign in</html>", providers.ReasonFetch, "not an object with apiVersion, kind and metadata.name"},
		{"", "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: 1234}}", providers.ReasonFetch, "must be a string; add quotes"},
		{"", "{apiVersion: v1, kind: Secret, metadata: {name: a, labels: {on: true}}}", providers.ReasonFetch, "metadata.labels must be a string"},
		{"", strings.Repeat("{}\n---\n", 1000), providers.ReasonFetch, "limit of 1000 objects"},
		{"", strings.Repeat("[", 20_000), providers.ReasonFetch, "malformed YAML"},
		{"deployment: {containers: [{name: Manager}]}", "", providers.ReasonCustomization, `spec.deployment.containers[0]: there is no container named "Manager"`},
		{"deployment: {affinity: {nodeAfinity: {}}}", "", providers.ReasonCustomization, "nodeAfinity"},
		{"manager: {syncPeriod: 10 minutes}", "", providers.ReasonCustomization, `spec.manager.syncPeriod: "10 minutes" is not a duration`},
		{"manager: {additionalArgs: {--feature-gates: A=true}}", "", providers.ReasonCustomization, "has --feature-gates already"},
		{"patches: [{patch: 'kind: Service'}]", "", providers.ReasonPatch, "would change its kind"},
		{"patches: [{patch: '[{op: remove, path: /nothing}]'}]", "", providers.ReasonPatch, "spec.patches[0]: on CustomResourceDefinition"},
		{`patches: [{patch: "a: 1\n---\nb: 2"}]`, "", providers.ReasonPatch, "spec.patches[0]: it holds several YAML documents"},
		{"additionalDeployments: {extra: {deployment: {replicas: 2}}}", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: extra}, spec: {replica: 1}}", providers.ReasonCustomization, `unknown field "spec.replica"`},
		{"patches: [{patch: text}]", "", providers.ReasonPatch, "a map or a list"},
		{"patches: [{patch: '{}', target: {labelSelector: '=='}}]", "", providers.ReasonPatch, "target.labelSelector"},
		{"patches: [{patch: '{}', strategic: true}]", "", providers.ReasonPatch, "only for Kubernetes' own kinds"},
	} {
		_, err := render.Render(input(t, test.spec, test.extra))
		require.ErrorContains(t, err, test.message)
		assert.Equal(t, test.reason, problem.Of(err, "").Reason, test.message)
	}
}

func TestImageOverrides(t *testing.T) {
	for _, test := range []struct{ image, secret, cluster, want string }{
		{"r.io/capi/metal:v1", "", "all: {repository: mirror.io/all/}", "mirror.io/all/metal:v1"},
		{"r.io:5000/metal", "", "{all: {repository: a.io, tag: a}, infrastructure-metal: {tag: b}, infrastructure-metal/metal: {name: c}, other: {tag: d}}", "a.io/c:b"},
		{"r.io/metal:v1@sha256:00", "all: {repository: secret.io, tag: v2}", "all: {repository: cluster.io}", "cluster.io/metal:v2@sha256:00"},
		{"library/nginx:1", "", "all: {repository: mirror.io}", "library/nginx:1"},
	} {
		in := input(t, "", "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {template: {spec: {initContainers: [{name: a, image: '"+test.image+"'}]}}}}")
		in.Variables = map[string]string{"images": test.secret}
		require.NoError(t, yaml.Unmarshal([]byte(test.cluster), &in.Images))
		output := rendered(t, in)
		assert.Equal(t, `"`+test.want+`"`, at(t, output, "DaemonSet/agent", "pod.initContainers.image"))
		assert.Equal(t, test.want == test.image || strings.Contains(test.image, "@"), len(output.Warnings) == 1)
	}
}

// Fault 12.
func TestPatches(t *testing.T) {
	const label, sidecar = "metadata: {labels: {patched: 'yes'}", `'{"spec":{"template":{"spec":{"containers":[{"name":"manager","tty":true}]}}}}'`
	for _, test := range []struct {
		spec    string
		patched []string
	}{
		{`manifestPatches: ["{kind: ClusterRole, ` + label + `}}"]`, []string{"metal-aggregated", "metal"}},
		{`manifestPatches: ["{apiVersion: v1, kind: Service, ` + label + `, name: metal, namespace: target}}"]`, []string{"metal"}},
		{`manifestPatches: ["{apiVersion: v2, kind: Service, ` + label + `}}"]`, nil},
		{`manifestPatches: ["{kind: Service, ` + label + `, namespace: other}}"]`, nil},
		{`manifestPatches: ["{` + label + `}}"]`, nil},
		{`manifestPatches: ["# none\r\n---\r\n{kind: Service, ` + label + `}}\r\n---\r\n"]`, []string{"metal"}},
		{`patches: [{patch: "` + label + `}", target: {labelSelector: aggregate-to=metal}}]`, []string{"metal"}},
		{`patches: [{patch: "[{op: add, path: /metadata/labels/patched, value: 'yes'}]", target: {group: apps, version: v1}}]`, []string{"metal"}},
		{`patches: [{patch: "` + label + `}", target: {group: apps, kind: Service}}]`, nil},
	} {
		output := rendered(t, input(t, test.spec, ""))
		var patched []string
		for _, object := range output.Objects {
			if value, _, _ := unstructured.NestedString(object.Object, "metadata", "labels", "patched"); value == "yes" {
				patched = append(patched, object.GetName())
			}
		}
		assert.Equal(t, test.patched, patched, test.spec)
		assert.Equal(t, patched == nil, len(output.Warnings) == 1, test.spec)
	}

	replaced := rendered(t, input(t, "patches: [{target: {kind: Deployment}, patch: "+sidecar+"}]", ""))
	assert.JSONEq(t, `[{"name":"manager","tty":true}]`, at(t, replaced, "Deployment/metal", "pod.containers"))
	merged := rendered(t, input(t, "patches: [{target: {kind: Deployment}, strategic: true, patch: "+sidecar+"}]", ""))
	assert.Equal(t, "true", at(t, merged, "Deployment/metal", "pod.containers.tty"))
	assert.Contains(t, at(t, merged, "Deployment/metal", "pod.containers.image"), "metal:v1.0.0")
}
