// Package kit_test runs the kit against a real API server. It lives here so that the kit doesn't depend on the testkit.
package kit_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/testkit"
)

func TestKit(t *testing.T) {
	c := testkit.Start(t, testkit.Options{Nodes: 2})
	c.Run("Ensure writes only on a change or on drift", ensureWritesOnlyWhenNeeded)
	c.Run("Ensure refuses another's object", ensureRefusesAnothersObject)
	c.Run("an optional API is found when it appears", optionalAPIAppears)
	c.Run("an unreadable spec stalls only its own object", unreadableSpecStallsOnlyItself)
	c.Run("a loop outlives failures and panics", loopOutlivesFailures)
	c.Run("a standby takes the Lease over on shutdown", standbyTakesOver)
}

func newService(c *testkit.Cluster) *kit.Service {
	api, err := kit.Connect(c.Config, "kit-test")
	c.Must(err)
	service, err := kit.NewService(c.T.Context(), api, "default")
	c.Must(err)
	return service
}

func deployment(env ...corev1.EnvVar) *appsv1.Deployment {
	labels := map[string]string{"app": "web"}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](0), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				Tolerations: []corev1.Toleration{{Key: "a", Operator: corev1.TolerationOpExists}},
				Containers:  []corev1.Container{{Name: "web", Image: "web:1", Env: env, Ports: []corev1.ContainerPort{{ContainerPort: 80}}}},
			}},
		},
	}
}

func ensureWritesOnlyWhenNeeded(t *testing.T, c *testkit.Cluster) {
	// Each call is a new process, with nothing in memory.
	applies := func(desired *appsv1.Deployment) int {
		service := newService(c)
		store := kit.Watch[*appsv1.Deployment](service, "deployments", kit.Filter{Namespace: "default"})
		c.Must(service.Start(c.Context()))
		requests, applied := c.Record(), 0
		for range 2 {
			_, err := store.Ensure(c.Context(), desired)
			c.Must(err)
		}
		for _, request := range requests() {
			if request.Verb == "patch" && request.Resource == "deployments" {
				applied++
			}
		}
		return applied
	}
	desired := deployment(corev1.EnvVar{Name: "A", Value: "1"})
	require.Equal(t, 1, applies(desired))

	for _, test := range []struct {
		name    string
		edit    func(*corev1.PodSpec)
		applies int
	}{
		{"nothing", func(*corev1.PodSpec) {}, 0},
		{"another's field", func(s *corev1.PodSpec) { s.PriorityClassName = "high" }, 0},
		{"another's list item", func(s *corev1.PodSpec) { s.Containers[0].Env = append(s.Containers[0].Env, corev1.EnvVar{Name: "B"}) }, 0},
		{"our value", func(s *corev1.PodSpec) { s.Containers[0].Env[0].Value = "2" }, 1},
		{"our list item, whose key was defaulted", func(s *corev1.PodSpec) { s.Containers[0].Ports = nil }, 1},
		{"our atomic list", func(s *corev1.PodSpec) { s.Tolerations = append(s.Tolerations, corev1.Toleration{Key: "b"}) }, 1},
	} {
		testkit.Edit(c, "default/web", func(live *appsv1.Deployment) { test.edit(&live.Spec.Template.Spec) })
		assert.Equal(t, test.applies, applies(desired), "an edit of %s", test.name)
	}

	assert.Equal(t, 1, applies(deployment()))
	live := testkit.Get[*appsv1.Deployment](c, "default/web").Spec.Template.Spec
	assert.Equal(t, []corev1.EnvVar{{Name: "B"}}, live.Containers[0].Env, "our dropped item goes, and the other's stays")
	assert.Equal(t, "high", live.PriorityClassName)
	assert.Len(t, live.Tolerations, 1)
}

func ensureRefusesAnothersObject(t *testing.T, c *testkit.Cluster) {
	named := metav1.ObjectMeta{Namespace: "default", Name: "theirs"}
	theirs := testkit.Create(c, &corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{"key": "theirs"}})
	service := newService(c)
	store := kit.Watch[*corev1.ConfigMap](service, "configmaps", kit.Filter{Labels: service.Mine()})
	c.Must(service.Start(c.Context()))

	_, err := store.Ensure(c.Context(), &corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{"key": "ours"}})
	require.ErrorIs(t, err, kit.ErrNotOurs)
	_, err = store.Remove(c.Context(), "default", "theirs")
	require.NoError(t, err)
	assert.Equal(t, theirs.ResourceVersion, testkit.Get[*corev1.ConfigMap](c, "default/theirs").ResourceVersion)
}

func optionalAPIAppears(t *testing.T, c *testkit.Cluster) {
	service := newService(c)
	client := kit.NewClientFor[*metav1.PartialObjectMetadata](service.API, schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Late"}, "lates")
	late := kit.WatchWith(service, client, kit.Filter{Optional: true})
	c.Must(service.Start(c.Context()))
	assert.False(t, late.Served())

	c.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: lates.example.com}, spec: {
  group: example.com, scope: Cluster, names: {kind: Late, plural: lates},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	c.Apply(`{apiVersion: example.com/v1, kind: Late, metadata: {name: one}}`)
	c.Eventually(func(t *assert.CollectT) { assert.Len(t, late.List(), 1) })
	assert.True(t, late.Served())

	definitions, err := c.ResourceNamed("apiextensions.k8s.io", "customresourcedefinitions")
	c.Must(err)
	c.Must(definitions.Delete(c.Context(), "lates.example.com", metav1.DeleteOptions{}))
	c.Eventually(func(t *assert.CollectT) { assert.False(t, late.Served()) })
}

func unreadableSpecStallsOnlyItself(t *testing.T, c *testkit.Cluster) {
	kit.Register(ccruntime.AddToScheme)
	c.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ccruntimes.confidentialcontainers.org}, spec: {
  group: confidentialcontainers.org, scope: Cluster, names: {kind: CcRuntime, plural: ccruntimes},
  versions: [{name: v1beta1, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	apply := func(name, timeout string) {
		c.Apply(`{apiVersion: confidentialcontainers.org/v1beta1, kind: CcRuntime, metadata: {name: ` + name + `}, spec: {strategy: {nodeTimeout: ` + timeout + `}}}`)
	}
	apply("good", "1m")
	apply("listed", "1d")
	service := newService(c)
	objects := kit.Watch[*ccruntime.CcRuntime](service, "ccruntimes", kit.Filter{Sparse: true})
	kit.Reconcile(service, kit.Reconciler[*ccruntime.CcRuntime]{Objects: objects, Sync: func(context.Context, *ccruntime.CcRuntime) kit.Outcome {
		return kit.Done("Synced", "the spec was read")
	}})
	c.Must(service.Start(c.Context()))
	go service.Work(t.Context())
	expect := func(name, message string) {
		c.Eventually(func(t *assert.CollectT) {
			object, found := objects.Get("", name)
			require.True(t, found)
			assert.Contains(t, kit.OutcomeOf(object.Health(), object.Generation).Message, message)
		})
	}

	apply("watched", "2w")
	expect("good", "the spec was read")
	expect("listed", `"1d"`)
	expect("watched", `"2w"`)
	apply("listed", "24h")
	expect("listed", "the spec was read")
}

func loopOutlivesFailures(t *testing.T, c *testkit.Cluster) {
	service := newService(c)
	var syncs atomic.Int32
	kit.NewLoop(service, "test", 1, func(context.Context, kit.Key) kit.Outcome {
		switch syncs.Add(1) {
		case 1:
			panic("a bug")
		case 2:
			return kit.Failed(errors.New("an outage"))
		case 3:
			return kit.Waiting("Soon", "").RecheckAfter(time.Millisecond)
		}
		return kit.Done("Done", "")
	}).Wake(kit.Key{Name: "key"})
	go service.Work(t.Context())
	c.Eventually(func(t *assert.CollectT) { assert.EqualValues(t, 4, syncs.Load()) })
}

func standbyTakesOver(t *testing.T, c *testkit.Cluster) {
	const lease = "shoal-system/runtime-rollout"
	holder := func(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
	c.Install("runtime-rollout", "replicas=2")
	first := holder(testkit.WaitFor(c, lease, func(lease *coordinationv1.Lease) bool { return holder(lease) != "" }))

	testkit.Delete[*corev1.Pod](c, "shoal-system/"+first)
	next := testkit.WaitFor(c, lease, func(lease *coordinationv1.Lease) bool { return holder(lease) != first })
	assert.Empty(t, holder(next), "the Lease is released, and doesn't have to run out")
	testkit.WaitFor(c, lease, func(lease *coordinationv1.Lease) bool { return holder(lease) != "" })
}
