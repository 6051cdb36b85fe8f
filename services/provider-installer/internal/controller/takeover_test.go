package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
)

// installAsOriginal leaves what the Cluster API operator v0.22 does: a download, a cache, and objects under two field managers.
func installAsOriginal(c *testkit.Cluster, released small, spec providers.Spec, args []any) {
	name := released.Name
	namespace(c, name)
	declare(c, providers.Infrastructure, name+"/"+name, spec)
	provider := testkit.Edit(c, name+"/"+name, func(p infra) {
		p.Finalizers, p.Annotations = []string{providers.Finalizer}, map[string]string{"operator.cluster.x-k8s.io/applied-spec-hash": "0a"}
	})
	testkit.Edit(c, name+"/"+name, func(p infra) {
		p.Status.InstalledVersion, p.Status.Contract = released.Version, "v1beta1"
		meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: providers.ReasonAvailable})
	}, "status")
	owners := []metav1.OwnerReference{{APIVersion: providers.GroupVersion.String(), Kind: providers.Infrastructure.Kind, Name: name, UID: provider.UID}}

	download, err := released.Release().Preload(provider)
	c.Must(err)
	cache := secret(name, "infrastructure-"+name+"-"+released.Version+"-cache", nil)
	download.OwnerReferences, cache.OwnerReferences = owners, owners
	testkit.Create(c, download)
	testkit.Create(c, cache)

	output, err := render.Render(render.Input{Provider: provider, Components: released.Release().Components})
	c.Must(err)
	for _, object := range output.Objects {
		if object.GetNamespace() != "" {
			object.SetOwnerReferences(owners)
		}
		for _, container := range render.Maps(object.Object, "spec", "template", "spec", "containers") {
			container["args"] = args
		}
		client, err := c.Resource(object)
		c.Must(err)
		_, err = client.Create(c.Context(), object, metav1.CreateOptions{FieldManager: "manager"})
		c.Must(err)
		_, err = client.Apply(c.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "capi-operator", Force: true})
		c.Must(err)
	}
}

func takesOver(t *testing.T, c *testkit.Cluster) {
	const key = "legacy/legacy"
	lease := testkit.Create(c, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "controller-leader-election-capi-operator"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("original"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())},
	})
	originalRuns := func(p infra) bool {
		reconciling := meta.FindStatusCondition(p.Status.Conditions, "Reconciling")
		return reconciling != nil && reconciling.Reason == "OriginalRunning"
	}
	assert.True(t, meta.IsStatusConditionTrue(testkit.WaitFor(c, "early/early", originalRuns).Status.Conditions, "Ready"), "Ready is left to the original")

	requests := c.Record()
	spec := providers.Spec{Version: "v1.0.0", FetchConfig: &providers.FetchConfig{URL: "https://files.example.com/gone/all.yaml"}}
	spec.Manager = &providers.Manager{FeatureGates: map[string]bool{"Topology": true}, AdditionalArgs: map[string]string{"--a": "1", "--b": "2"}}
	spec.Deployment = &providers.Deployment{NodeSelector: map[string]string{"kubernetes.io/os": "linux"}}
	args := []any{"--leader-elect", "--feature-gates=Topology=true", "--b=2", "--a=1"}
	installAsOriginal(c, small{Name: "legacy", Version: "v1.0.0"}, spec, args)
	installAsOriginal(c, small{Name: "leaving", Version: "v1.0.0"}, spec, args)
	testkit.Delete[infra](c, "leaving/leaving")
	patchCRD(c, "widgets.legacy.example.com", `{"metadata":{"annotations":{"crd-migration.cluster.x-k8s.io/observed-generation":"1"}}}`)
	// The provider's own controller has the same field manager as the original.
	_, err := c.Client.CoreV1().Secrets("legacy").Patch(c.Context(), "legacy-credentials", types.MergePatchType,
		[]byte(`{"metadata":{"finalizers":["example.com/in-use"]}}`), metav1.PatchOptions{FieldManager: "manager"})
	require.NoError(t, err)
	before := testkit.WaitFor(c, key, func(d *appsv1.Deployment) bool { return d.Status.AvailableReplicas == 1 })
	testkit.WaitFor(c, key, originalRuns)
	assert.Empty(t, writesTo(c, "legacy", requests()))

	c.Must(c.Delete(c.Context(), lease))
	testkit.WaitFor(c, key, func(p infra) bool { return p.Status.Phase == providers.PhaseReport })
	after := testkit.Get[*appsv1.Deployment](c, key)
	assert.Equal(t, before.Spec, after.Spec)
	assert.Equal(t, 1, replicaSets(c, "legacy"))
	assert.Empty(t, after.OwnerReferences)
	assert.Equal(t, []string{"example.com/in-use"}, testkit.Get[*corev1.Secret](c, "legacy/legacy-credentials").Finalizers)
	assert.False(t, testkit.Exists[*corev1.Secret](c, "legacy/infrastructure-legacy-v1.0.0-cache"))
	definition, err := c.Dynamic.Resource(crds).Get(c.Context(), "widgets.legacy.example.com", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Contains(t, definition.GetAnnotations(), "crd-migration.cluster.x-k8s.io/observed-generation")

	testkit.Edit(c, key, func(p infra) { p.Spec.Deployment = nil })
	testkit.WaitReady[infra](c, key)
	assert.Empty(t, testkit.Get[*appsv1.Deployment](c, key).Spec.Template.Spec.NodeSelector, "a field that the original set is now ours to remove")

	testkit.WaitGone[infra](c, "leaving/leaving")
	assert.False(t, testkit.Exists[*rbacv1.ClusterRole](c, "leaving"), "a provider that was deleted before the takeover is removed too")
}
