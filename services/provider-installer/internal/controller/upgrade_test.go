package controller_test

import (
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

func upgradesSafely(t *testing.T, c *testkit.Cluster) {
	const crd = "widgets.safe.example.com"
	old := small{Name: "safe", Version: "v1.0.0", Extra: "{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}"}
	next := small{Name: "safe", Version: "v1.1.0", Stored: []string{"v1", "v2"}, Extra: `
{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: safe}}`}
	key := installInfra(c, old, next)
	pod := testkit.List[*corev1.Pod](c, "safe", "")[0]
	webhookPath := func() string {
		return *testkit.Get[*admissionv1.ValidatingWebhookConfiguration](c, "safe").Webhooks[0].ClientConfig.Service.Path
	}

	c.Kubelet.SetBehavior(next.Image(), simnode.Behavior{Unready: true})
	testkit.Edit(c, key, func(p infra) {
		p.Spec.Version, p.Spec.ManifestPatches = next.Version, []string{"{kind: Deployment, spec: {progressDeadlineSeconds: 1}}"}
	})
	assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonRolloutStuck).Message, "to go back, set spec.version to v1.0.0")
	stuck := testkit.Get[infra](c, key)
	assert.Equal(t, old.Version, stuck.Status.InstalledVersion)
	assert.Equal(t, metav1.ConditionFalse, cluster.Condition(stuck, providers.ConditionUpgraded).Status)
	assert.Nil(t, testkit.Get[*corev1.Pod](c, "safe/"+pod.Name).DeletionTimestamp)
	assert.Equal(t, "/v1.0.0", webhookPath())
	assert.False(t, testkit.Exists[*admissionv1.MutatingWebhookConfiguration](c, "safe"), "the old controller couldn't answer it")
	assert.Len(t, testkit.Get[*rbacv1.ClusterRole](c, "safe").Rules, 2, "both controllers have their rights")
	assert.Equal(t, []string{"v1"}, storedVersions(c, crd))
	assert.True(t, testkit.Exists[*corev1.ConfigMap](c, "safe/old"))

	testkit.Edit(c, key, func(p infra) { p.Spec.Version, p.Spec.ManifestPatches = old.Version, nil })
	assert.Nil(t, cluster.Condition(testkit.WaitReady[infra](c, key), providers.ConditionUpgraded))
	assert.Nil(t, testkit.Get[*corev1.Pod](c, "safe/"+pod.Name).DeletionTimestamp)
	assert.False(t, testkit.Exists[*corev1.ConfigMap](c, "safe/new"))

	setVersion[infra](c, key, next.Version)
	testkit.WaitFor(c, key, func(d *appsv1.Deployment) bool { return d.Spec.Template.Spec.Containers[0].Image == next.Image() })
	c.KillService(service)
	c.Kubelet.SetBehavior(next.Image(), simnode.Behavior{})
	upgraded := testkit.WaitReady[infra](c, key)
	assert.Equal(t, next.Version, upgraded.Status.InstalledVersion)
	assert.Equal(t, metav1.ConditionTrue, cluster.Condition(upgraded, providers.ConditionUpgraded).Status)
	assert.Equal(t, "/v1.1.0", webhookPath())
	assert.Len(t, testkit.Get[*rbacv1.ClusterRole](c, "safe").Rules, 1)
	assert.Equal(t, []string{"v1", "v2"}, storedVersions(c, crd))
	assert.False(t, testkit.Exists[*corev1.ConfigMap](c, "safe/old"))

	setVersion[infra](c, key, old.Version)
	testkit.WaitReason[infra](c, key, providers.ReasonDowngrade)
}

func prunes(t *testing.T, c *testkit.Cluster) {
	binding := func(role string) string {
		return "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: bound}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: " + role + "}}\n---\n"
	}
	key := installInfra(c,
		small{Name: "pruned", Version: "v1.0.0", Kind: "Gadget", Extra: binding("before") + `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: dropped}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {stays: a, goes: b}}`},
		small{Name: "pruned", Version: "v1.1.0", Extra: binding("after") + "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {stays: a}}"})
	copied := testkit.Get[*corev1.ConfigMap](c, "pruned/settings")
	copied.ObjectMeta = metav1.ObjectMeta{Namespace: "pruned", Name: "copied", Labels: copied.Labels, Annotations: copied.Annotations}
	testkit.Create(c, copied)
	setVersion[infra](c, key, "v1.1.0")
	assert.NotContains(t, asJSON(c, testkit.WaitReady[infra](c, key).Status.Inventory), "dropped")
	assert.False(t, testkit.Exists[*rbacv1.ClusterRole](c, "dropped"))
	assert.Equal(t, map[string]string{"stays": "a"}, testkit.Get[*corev1.ConfigMap](c, "pruned/settings").Data)
	assert.Equal(t, "after", testkit.Get[*rbacv1.RoleBinding](c, "pruned/bound").RoleRef.Name)
	assert.NotEmpty(t, storedVersions(c, "gadgets.pruned.example.com"), "a CRD is never pruned")

	remove[infra](c, key)
	assert.True(t, testkit.Exists[*corev1.ConfigMap](c, "pruned/copied"), "a user's copy of a component is the user's")
}

func checksStoredVersions(t *testing.T, c *testkit.Cluster) {
	const crd = "widgets.stored.example.com"
	key := installInfra(c, small{Name: "stored", Version: "v1.0.0"},
		small{Name: "stored", Version: "v1.0.1", Stored: []string{"v1", "v2"}}, small{Name: "stored", Version: "v1.1.0", Stored: []string{"v2"}})
	c.Must(c.AwaitCRDs(c.Context()))
	widget := c.Apply("{apiVersion: stored.example.com/v1, kind: Widget, metadata: {name: one, namespace: stored}}")[0]
	refused := func(version, lacking string) {
		requests := c.Record()
		setVersion[infra](c, key, version)
		assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonStoredVersions).Message, crd+": its objects are stored as "+lacking)
		assert.Empty(t, writesTo(c, "stored", requests()))
	}

	refused("v1.1.0", "v1")
	setVersion[infra](c, key, "v1.0.1")
	testkit.WaitReady[infra](c, key)
	refused("v1.0.0", "v2")

	setVersion[infra](c, key, "v1.1.0")
	testkit.WaitReady[infra](c, key)
	assert.Equal(t, []string{"v2"}, storedVersions(c, crd))
	widget.SetAPIVersion("stored.example.com/v2")
	migrated, err := c.Dynamic.Resource(widget.GroupVersionKind().GroupVersion().WithResource("widgets")).Namespace("stored").Get(c.Context(), "one", metav1.GetOptions{})
	require.NoError(t, err)
	assert.NotEqual(t, widget.GetResourceVersion(), migrated.GetResourceVersion(), "it was written again")
}

func refusedUpgradeChangesNothing(t *testing.T, c *testkit.Cluster) {
	key := installInfra(c, small{Name: "refused", Version: "v1.0.0"}, small{Name: "refused", Version: "v1.1.0"})
	requests := c.Record()
	testkit.Edit(c, key, func(p infra) {
		p.Spec.Version = "v1.1.0"
		p.Spec.ManifestPatches = []string{"{kind: ValidatingWebhookConfiguration, webhooks: [{name: incomplete.example.com}]}"}
	})
	assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonUpgrade).Message, "refuses ValidatingWebhookConfiguration refused")
	testkit.Edit(c, key, func(p infra) {
		p.Spec.ManifestPatches = []string{"{kind: Deployment, spec: {selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}}}}}"}
	})
	assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonUpgrade).Message, "Deployment refused/refused; delete it, and it is made anew")
	assert.Empty(t, writesTo(c, "refused", requests()))
	testkit.Delete[*appsv1.Deployment](c, key)
	testkit.WaitReady[infra](c, key)
}

func checksContracts(t *testing.T, c *testkit.Cluster) {
	key := installInfra(c, small{Name: "modern", Version: "v1.0.0"}, small{Name: "modern", Version: "v2.0.0", Contract: "v1beta2"})
	setVersion[infra](c, key, "v2.0.0")
	assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonIncompatible).Message, "CoreProvider capi/cluster-api has v1beta1: upgrade that first")

	// Fault 4: by now the cluster has providers that are stalled or were never fetched, and none of them is in the way.
	setVersion[core](c, coreKey, "v1.11.0")
	assert.Equal(t, "v1beta2", testkit.WaitReady[core](c, coreKey).Status.Contract)
	assert.Equal(t, "v1beta2", testkit.WaitReady[infra](c, key).Status.Contract)
}
