package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/conformance"
)

// Kubernetes' updates of an aggregated role would race with the restore, which deletes and creates it.
const unaggregated = `"{kind: ClusterRole, metadata: {labels: {aggregate-to: null}}}"`

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, conformance.Service{
		Name: service,
		SetUp: func(c *testkit.Cluster) {
			offer(c, "capi", smallCore("v1.0.0", "").Release())
			offer(c, "metal", small{Name: "metal", Version: "v1.0.0"}.Release())
		},
		Manifest: `
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: CoreProvider
metadata: {name: cluster-api, namespace: capi}
spec: {version: v1.0.0, fetchConfig: {selector: {matchLabels: {release: "yes"}}}, manifestPatches: [` + unaggregated + `]}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: InfrastructureProvider
metadata: {name: metal, namespace: metal}
spec: {fetchConfig: {selector: {matchLabels: {release: "yes"}}}, manifestPatches: [` + unaggregated + `]}
`,
		Removed: func(t *assert.CollectT, c *testkit.Cluster) {
			assert.Empty(t, leftovers(t, c, providers.ProviderLabel))
		},
		Drifts: []conformance.Drift{
			conformance.Deleted[*appsv1.Deployment]("capi/capi"),
			conformance.Deleted[*corev1.Service]("metal/metal"),
			conformance.Deleted[*admissionv1.ValidatingWebhookConfiguration]("capi"),
			conformance.Edited("metal", func(role *rbacv1.ClusterRole) { role.Rules = nil }),
			conformance.Edited("metal/metal", func(account *corev1.ServiceAccount) { account.Labels, account.Annotations = nil, nil }),
			conformance.Edited("metal/metal-credentials", func(secret *corev1.Secret) { secret.Data["password"] = []byte("other") }),
			conformance.Edited("metal/metal", func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Args = nil }),
		},
	})
}
