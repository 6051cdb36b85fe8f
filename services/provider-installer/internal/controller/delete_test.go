package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
)

func deletesOnlyItsOwn(t *testing.T, c *testkit.Cluster) {
	key := installInfra(c, small{Name: "twice", Version: "v1.0.0"})
	requests := c.Record()
	offer(c, "again", small{Name: "twice", Version: "v1.0.0"}.Release())
	declare(c, providers.Infrastructure, "again/twice", fromConfigMaps("v1.0.0"))
	assert.Contains(t, testkit.WaitReason[infra](c, "again/twice", providers.ReasonDuplicate).Message, "InfrastructureProvider twice/twice")
	remove[infra](c, "again/twice")
	testkit.WaitReady[infra](c, key)
	assert.Empty(t, writesTo(c, "twice", requests()))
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
	testkit.Edit(c, "early/early", func(p infra) { p.Spec.DeletionPolicy = providers.DeletionForce })
	testkit.WaitGone[infra](c, "early/early")
	assert.True(t, testkit.Exists[infra](c, "later/later"))
	c.Must(c.Delete(c.Context(), workload))
	testkit.WaitGone[infra](c, "later/later")
	c.Eventually(func(t *assert.CollectT) {
		assert.Empty(t, leftovers(t, c, providers.ProviderLabel+" in (infrastructure-early,infrastructure-later)"))
	})

	testkit.Delete[core](c, coreKey)
	assert.Contains(t, testkit.WaitReason[core](c, coreKey, providers.ReasonInUse).Message, "BootstrapProvider kind-bootstrap/one")
}
