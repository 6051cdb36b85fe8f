package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
)

// survivesRestore replaces the user's objects and all that services made with copies, as a backup tool
// brings them back: with new UIDs, and without status or owners. The services must adopt the copies.
func (s *suite) survivesRestore(t *testing.T, c *testkit.Cluster) {
	services := testkit.List[*appsv1.Deployment](c, c.Namespace, v1alpha1.ServiceLabel)
	services = slices.DeleteFunc(services, func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == 0 })
	for _, service := range services {
		c.Settle(service.Name)
		c.StopService(service.Name)
	}
	backup := s.backUp(c)
	for _, object := range backup {
		patch(c, object, `{"metadata":{"ownerReferences":null,"finalizers":null}}`)
	}
	// A namespace or a CRD would take others' objects with it, so it stays and only loses its owners.
	replaced := slices.DeleteFunc(slices.Clone(backup), func(object *unstructured.Unstructured) bool {
		return object.GetKind() == "Namespace" || object.GetKind() == "CustomResourceDefinition"
	})
	for _, object := range replaced {
		c.Must(c.Delete(c.Context(), object))
		awaitGone(c, object)
	}
	for _, object := range replaced {
		restored, err := cluster.Create(c.Context(), c.Cluster, asRestored(object))
		c.Must(err)
		object.SetUID(restored.GetUID())
	}

	for _, service := range services {
		c.StartService(service.Name)
	}
	s.converge(c)
	c.Settle(s.Name)
	for _, object := range backup {
		name := object.GetKind() + " " + cluster.KeyOf(object)
		await(c, object, "get its owner back", func(live *unstructured.Unstructured) bool {
			require.NotNil(t, live, "%s was deleted after the restore", name)
			assert.Equal(t, object.GetUID(), live.GetUID(), "%s was replaced, not adopted", name)
			return metav1.GetControllerOf(object) == nil || metav1.GetControllerOf(live) != nil
		})
	}
}

// backUp reads the manifest's objects, which it updates in place, and whatever a service has marked as its own.
func (s *suite) backUp(c *testkit.Cluster) []*unstructured.Unstructured {
	var backup []*unstructured.Unstructured
	for _, object := range s.objects {
		client, err := c.Resource(object)
		c.Must(err)
		live, err := client.Get(c.Context(), object.GetName(), metav1.GetOptions{})
		c.Must(err)
		*object = *live
		backup = append(backup, object)
	}
	written := map[string]bool{}
	// Pods and Jobs are work in progress, not state.
	for _, request := range c.Requests().Writes().Except("pods", "jobs", "nodes", "events", "leases") {
		id := request.Resource + "." + request.Group
		if written[id] || strings.Contains(request.Resource, "/") || !strings.HasPrefix(request.User, c.User("")) {
			continue
		}
		written[id] = true
		resource, err := c.ResourceNamed(request.Group, request.Resource)
		c.Must(err)
		list, err := resource.List(c.Context(), metav1.ListOptions{LabelSelector: v1alpha1.ManagedByLabel})
		if apierrors.IsMethodNotSupported(err) {
			continue // A review, which is not stored.
		}
		c.Must(err)
		for i, object := range list.Items {
			if !slices.ContainsFunc(backup, func(other *unstructured.Unstructured) bool { return other.GetUID() == object.GetUID() }) {
				backup = append(backup, &list.Items[i])
			}
		}
	}
	return backup
}

func asRestored(object *unstructured.Unstructured) *unstructured.Unstructured {
	restored := object.DeepCopy()
	delete(restored.Object, "status")
	delete(restored.Object, "metadata")
	restored.SetNamespace(object.GetNamespace())
	restored.SetName(object.GetName())
	restored.SetLabels(object.GetLabels())
	restored.SetAnnotations(object.GetAnnotations())
	restored.SetFinalizers(object.GetFinalizers())
	return restored
}

func patch(c *testkit.Cluster, object *unstructured.Unstructured, body string) {
	client, err := c.Resource(object)
	c.Must(err)
	_, err = client.Patch(c.Context(), object.GetName(), types.MergePatchType, []byte(body), metav1.PatchOptions{})
	c.Must(err)
}
