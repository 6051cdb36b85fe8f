package controller_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/simnode"
)

func readyCoversAllWorkloads(t *testing.T, c *testkit.Cluster) {
	const image = "registry.example.com/agent:v1"
	c.Kubelet.SetBehavior(image, simnode.Behavior{Unready: true})
	offer(c, "two", small{Name: "two", Version: "v1.0.0", Extra: `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: "` + image + `"}]}}
---
{apiVersion: two.example.com/v1, kind: Widget, metadata: {name: of-its-own-kind}}`}.Release())
	declare(c, providers.Infrastructure, "two/two", fromConfigMaps("v1.0.0"))
	waiting := testkit.WaitFor(c, "two/two", func(p infra) bool {
		ready := cluster.Condition(p, "Ready")
		return ready != nil && strings.Contains(ready.Message, "DaemonSet two/agent has no available pod")
	})
	assert.False(t, cluster.IsReady(waiting))
	assert.Equal(t, metav1.ConditionTrue, cluster.Condition(waiting, providers.ConditionInstalled).Status)
	c.Kubelet.SetBehavior(image, simnode.Behavior{})
	testkit.WaitReady[infra](c, "two/two")

	c.Kubelet.SetBehavior(container(c, "two/two").Image, simnode.Behavior{Unready: true})
	testkit.Delete[*appsv1.Deployment](c, "two/two")
	testkit.WaitReason[infra](c, "two/two", providers.ReasonReplicasUnavailable)
}

func reportsFailures(t *testing.T, c *testkit.Cluster) {
	const key, value = "failing/failing", "hunter2 is no label!"
	offer(c, "failing", small{Name: "failing", Version: "v1.0.0", Extra: `{apiVersion: v1, kind: ConfigMap, metadata: {name: "${NAME}", labels: {zone: "${ZONE}"}}}`}.Release())
	spec := fromConfigMaps("v1.0.0")
	spec.ConfigSecret = &providers.Reference{Name: "variables"}
	declare(c, providers.Infrastructure, key, spec)
	assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonInputMissing).Message, "Secret failing/variables, which does not exist")

	testkit.Create(c, secret("failing", "variables", nil))
	assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonFetch).Message, "NAME, ZONE")

	testkit.Edit(c, "failing/variables", func(s *corev1.Secret) { s.StringData = map[string]string{"NAME": "x", "ZONE": value} })
	assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonApply).Message, `Invalid value: "${ZONE}"`)
	assert.Equal(t, providers.ReasonApply, cluster.Condition(testkit.Get[infra](c, key), providers.ConditionInstalled).Reason)
	c.Eventually(func(t *assert.CollectT) {
		var warned []string
		for _, event := range testkit.List[*corev1.Event](c, "failing", "") {
			if assert.NotContains(t, event.Message, "hunter2"); event.Type == corev1.EventTypeWarning {
				warned = append(warned, event.Reason)
			}
		}
		assert.Subset(t, warned, []string{providers.ReasonInputMissing, providers.ReasonFetch, providers.ReasonApply})
	})
	assert.NotContains(t, c.LogTails("*_"+service, 10_000), "hunter2")

	remove[infra](c, key)
	assert.False(t, testkit.Exists[*rbacv1.ClusterRole](c, "failing"), "what a failed install had applied is removed too")
}

func leavesOthersFields(t *testing.T, c *testkit.Cluster) {
	key := installInfra(c, small{Name: "shared", Version: "v1.0.0"})
	testkit.WaitFor(c, "shared-aggregated", func(role *rbacv1.ClusterRole) bool { return len(role.Rules) == 1 })
	requests := c.Record()
	testkit.Edit(c, "shared", func(hooks *admissionv1.ValidatingWebhookConfiguration) {
		hooks.Webhooks[0].ClientConfig.CABundle = []byte("injected")
	})
	testkit.Edit(c, key, func(s *corev1.Service) { s.Annotations["theirs"] = "yes" })

	// A CRD's schemas are not in memory, so this repair renders the release again, and looks at everything.
	patchCRD(c, "widgets.shared.example.com", `{"spec":{"versions":[{"name":"v1","served":false,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`)
	c.Eventually(func(t *assert.CollectT) {
		definition, err := c.Dynamic.Resource(crds).Get(c.Context(), "widgets.shared.example.com", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Contains(t, asJSON(c, definition), "Costs $5.")
		assert.Equal(t, map[string]int{crds.Resource: 1}, writesTo(c, "shared", requests()).CountByResource())
	})

	testkit.Edit(c, key, func(p infra) {
		p.Spec.Patches = []providers.Patch{{Patch: "metadata: {labels: {again: 'yes'}}"}}
	})
	testkit.WaitReady[infra](c, key)
	hooks := testkit.Get[*admissionv1.ValidatingWebhookConfiguration](c, "shared")
	assert.Equal(t, "yes", hooks.Labels["again"])
	assert.Equal(t, "injected", string(hooks.Webhooks[0].ClientConfig.CABundle))
	assert.Len(t, testkit.Get[*rbacv1.ClusterRole](c, "shared-aggregated").Rules, 1)
	assert.Equal(t, "yes", testkit.Get[*corev1.Service](c, key).Annotations["theirs"])
}

func reportsIdlePatches(t *testing.T, c *testkit.Cluster) {
	key := installInfra(c, small{Name: "patched", Version: "v1.0.0"})
	testkit.Edit(c, key, func(p infra) {
		p.Spec.ManifestPatches = []string{"{kind: Service, metadata: {labels: {team: a}}}", "{kind: Service, metadata: {name: absent}}"}
	})
	assert.Equal(t, []string{"spec.manifestPatches[1] matches no object"}, testkit.WaitReady[infra](c, key).Status.Warnings)
	assert.Equal(t, "a", testkit.Get[*corev1.Service](c, key).Labels["team"])

	testkit.Edit(c, key, func(p infra) { p.Spec.ManifestPatches = nil })
	assert.Empty(t, testkit.WaitReady[infra](c, key).Status.Warnings)
	assert.NotContains(t, testkit.Get[*corev1.Service](c, key).Labels, "team")
}

func rollsOnNewCredentials(t *testing.T, c *testkit.Cluster) {
	const key = "rotated/rotated"
	offer(c, "rotated", small{Name: "rotated", Version: "v1.0.0"}.Release())
	testkit.Create(c, secret("rotated", "variables", map[string]string{"PASSWORD": "first"}))
	spec := fromConfigMaps("v1.0.0")
	spec.ConfigSecret = &providers.Reference{Name: "variables"}
	declare(c, providers.Infrastructure, key, spec)
	testkit.WaitReady[infra](c, key)

	requests := c.Record()
	testkit.Edit(c, "rotated/variables", func(s *corev1.Secret) { s.Data["github-token"] = []byte("only for the source") })
	testkit.Edit(c, "rotated/variables", func(s *corev1.Secret) { s.Data["PASSWORD"] = []byte("second") })
	testkit.WaitFor(c, key, func(d *appsv1.Deployment) bool { return d.Status.ObservedGeneration == 2 && d.Status.Replicas == 1 })
	testkit.WaitReady[infra](c, key)
	assert.Equal(t, "second", string(testkit.Get[*corev1.Secret](c, "rotated/rotated-credentials").Data["password"]))
	assert.Equal(t, 2, replicaSets(c, "rotated"))
	writes := writesTo(c, "rotated", requests())
	require.Len(t, writes, 2)
	assert.Equal(t, "secrets", writes[0].Resource, "the new pods must find the new password")
}

func confinesSecrets(t *testing.T, c *testkit.Cluster) {
	key := installInfra(c, small{Name: "confined", Version: "v1.0.0"})
	for _, where := range []string{"vault", c.Namespace, "private"} {
		namespace(c, where)
		testkit.Create(c, secret(where, "confined", map[string]string{"PASSWORD": where}))
		testkit.Edit(c, key, func(p infra) { p.Spec.ConfigSecret = &providers.Reference{Namespace: where, Name: "confined"} })
		if where != "private" {
			testkit.WaitReady[infra](c, key)
			assert.Equal(t, where, string(testkit.Get[*corev1.Secret](c, "confined/confined-credentials").Data["password"]))
		}
	}
	assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonNamespaceNotAllowed).Message, "secretNamespaces")
	for _, request := range c.Requests().By(c.User(service)) {
		assert.NotEqual(t, "private", request.Namespace)
	}
}

func waitsForCertManager(t *testing.T, c *testkit.Cluster) {
	const key = "certified/certified"
	offer(c, "certified", small{Name: "certified", Version: "v1.0.0", Extra: "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: own}, spec: {selfSigned: {}}}"}.Release())
	declare(c, providers.Infrastructure, key, fromConfigMaps("v1.0.0"))
	testkit.WaitReason[infra](c, key, providers.ReasonWaitingForCertManager)
	assert.False(t, testkit.Exists[*appsv1.Deployment](c, key))
	certManager(c)
	assert.Contains(t, testkit.WaitReady[infra](c, key).Status.Inventory, providers.Component{APIVersion: "cert-manager.io/v1", Kind: "Issuer", Namespace: "certified", Name: "own"})
}

func refusesForeignObjects(t *testing.T, c *testkit.Cluster) {
	const key = "squatted/squatted"
	testkit.Create(c, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "squatted"}})
	offer(c, "squatted", small{Name: "squatted", Version: "v1.0.0"}.Release())
	declare(c, providers.Infrastructure, key, fromConfigMaps("v1.0.0"))
	assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonNameTaken).Message, "ClusterRole squatted")

	testkit.Edit(c, key, func(p infra) {
		p.Spec.ManifestPatches = []string{"{kind: ClusterRole, metadata: {name: squatted, annotations: {shoal.dev/skip: 'true'}}}"}
	})
	testkit.WaitReady[infra](c, key)
	remove[infra](c, key)
	assert.Empty(t, testkit.Get[*rbacv1.ClusterRole](c, "squatted").Labels)
}
