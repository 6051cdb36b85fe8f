package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/conformance"
)

func deletesOnlyItsOwn(t *testing.T, c *testkit.Cluster) {
	key := installInfra(c, small{Name: "twice", Version: "v1.0.0"})
	requests := c.Record()
	offer(c, "again", small{Name: "twice", Version: "v1.0.0"}.Release())
	declare(c, providers.Infrastructure, "again/twice", fromConfigMaps("v1.0.0"))
	assert.Contains(t, testkit.WaitReason[infra](c, "again/twice", providers.ReasonDuplicate).Message, "InfrastructureProvider twice/twice")
	remove[infra](c, "again/twice")
	declare(c, providers.Core, "twice/infrastructure-twice", fromConfigMaps("v1.0.0"))
	testkit.WaitReason[core](c, "twice/infrastructure-twice", providers.ReasonCoreName)
	remove[core](c, "twice/infrastructure-twice")
	testkit.WaitReady[infra](c, key)
	assert.Empty(t, writesTo(c, "twice", requests()))
}

func leavesWhatItNeverTookOver(t *testing.T, c *testkit.Cluster) {
	const labels = `{clusterctl.cluster.x-k8s.io: "", cluster.x-k8s.io/provider: infrastructure-by-hand}`
	namespace(c, "by-hand")
	c.Apply("{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Provider, version: v1.0.0, metadata: {name: infrastructure-by-hand, namespace: by-hand, labels: " + labels + "}}")
	c.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: by-hand, namespace: by-hand, labels: " + labels + "}}")
	declare(c, providers.Infrastructure, "by-hand/by-hand", fromConfigMaps("v1.0.0"))
	testkit.WaitStalled[infra](c, "by-hand/by-hand")
	remove[infra](c, "by-hand/by-hand")
	before := testkit.Get[*corev1.ServiceAccount](c, "by-hand/by-hand")

	key := installInfra(c, small{Name: "by-hand", Version: "v1.0.0"})
	assert.Equal(t, before.UID, testkit.Get[*corev1.ServiceAccount](c, key).UID)
}

func orphans(t *testing.T, c *testkit.Cluster) {
	key := installInfra(c, small{Name: "orphan", Version: "v1.0.0"})
	requests := c.Record()
	testkit.Edit(c, key, func(p infra) { p.Spec.DeletionPolicy = providers.DeletionOrphan })
	remove[infra](c, key)
	declare(c, providers.Infrastructure, key, fromConfigMaps(""))
	testkit.WaitReady[infra](c, key)
	assert.Empty(t, writesTo(c, "orphan", requests()), "neither the deletion nor the adoption changes a component")
}

func deletionWaits(t *testing.T, c *testkit.Cluster) {
	workload := c.Apply("{apiVersion: cluster.x-k8s.io/v1, kind: Cluster, metadata: {name: prod, namespace: default}}")[0]
	for _, key := range []string{"early/early", "later/later"} {
		testkit.Delete[infra](c, key)
		assert.Contains(t, testkit.WaitReason[infra](c, key, providers.ReasonInUse).Message, "Cluster default/prod")
		assert.True(t, testkit.Exists[*appsv1.Deployment](c, key))
	}
	conformance.Deleted[*corev1.Service]("later/later").Check(c)
	testkit.Edit(c, "early/early", func(p infra) { p.Spec.DeletionPolicy = providers.DeletionForce })
	testkit.WaitGone[infra](c, "early/early")
	assert.True(t, testkit.Exists[infra](c, "later/later"))
	c.Must(c.Delete(c.Context(), workload))
	testkit.WaitGone[infra](c, "later/later")
	c.Eventually(func(t *assert.CollectT) {
		assert.Empty(t, leftovers(t, c, providers.ProviderLabel+" in (infrastructure-early,infrastructure-later)"))
	})

	c.Must(c.Dynamic.Resource(crds).Delete(c.Context(), providers.Addon.Resource+"."+providers.GroupVersion.Group, metav1.DeleteOptions{}))
	c.Eventually(func(t *assert.CollectT) {
		_, err := c.Dynamic.Resource(crds).Get(c.Context(), providers.Addon.Resource+"."+providers.GroupVersion.Group, metav1.GetOptions{})
		assert.True(t, apierrors.IsNotFound(err))
	})
	assert.True(t, testkit.Exists[*appsv1.Deployment](c, "kind-addon/kind-addon"), "deleting a kind removes no provider")

	testkit.Delete[core](c, coreKey)
	assert.Contains(t, testkit.WaitReason[core](c, coreKey, providers.ReasonInUse).Message, "BootstrapProvider kind-bootstrap/one")
}
