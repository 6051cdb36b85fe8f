package testkit

import (
	"fmt"
	"reflect"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/cluster"
)

// Create stores a new object, and returns it as stored.
func Create[T cluster.Object](c *Cluster, object T) T {
	c.T.Helper()
	created, err := cluster.Create(c.Context(), c.Cluster, object)
	c.Must(err)
	return created
}

// Get reads an object that must exist.
func Get[T cluster.Object](c *Cluster, key string) T {
	c.T.Helper()
	object, err := cluster.Get[T](c.Context(), c.Cluster, key)
	c.Must(err)
	return object
}

// Exists says whether there is such an object.
func Exists[T cluster.Object](c *Cluster, key string) bool {
	c.T.Helper()
	_, err := cluster.Get[T](c.Context(), c.Cluster, key)
	if !apierrors.IsNotFound(err) {
		c.Must(err)
	}
	return err == nil
}

// List reads the objects that match a label selector. Namespace and selector may be empty.
func List[T cluster.Object](c *Cluster, namespace, selector string) []T {
	c.T.Helper()
	objects, err := cluster.List[T](c.Context(), c.Cluster, namespace, selector)
	c.Must(err)
	return objects
}

// Edit changes an object or, given "status", its status.
func Edit[T cluster.Object](c *Cluster, key string, change func(T), subresource ...string) T {
	c.T.Helper()
	object, err := cluster.Edit(c.Context(), c.Cluster, key, change, subresource...)
	c.Must(err)
	return object
}

// Delete asks for an object's deletion, and doesn't wait for it.
func Delete[T cluster.Object](c *Cluster, key string) {
	c.T.Helper()
	c.Must(c.Delete(c.Context(), Get[T](c, key)))
}

// WaitFor returns the first version of an object, from the present one on, of which done is true.
func WaitFor[T cluster.Object](c *Cluster, key string, done func(T) bool) T {
	c.T.Helper()
	object, err := cluster.Wait(c.Context(), c.Cluster, key, done)
	if err != nil {
		c.T.Fatalf("waiting for %T %s: %v; last seen:\n%s", object, key, err, Dump(object))
	}
	return object
}

// WaitReady waits until an object is Ready at its present generation.
func WaitReady[T cluster.Object](c *Cluster, key string) T {
	c.T.Helper()
	return WaitFor(c, key, cluster.IsReady[T])
}

// WaitStalled waits until an object is Stalled at its present generation, and returns that condition.
func WaitStalled[T cluster.Object](c *Cluster, key string) metav1.Condition {
	c.T.Helper()
	return waitCondition[T](c, key, v1alpha1.ConditionStalled, func(condition *metav1.Condition) bool { return condition.Status == metav1.ConditionTrue })
}

// WaitReason waits until an object's Ready condition has the reason at its present generation, and returns that condition.
func WaitReason[T cluster.Object](c *Cluster, key, reason string) metav1.Condition {
	c.T.Helper()
	return waitCondition[T](c, key, v1alpha1.ConditionReady, func(condition *metav1.Condition) bool { return condition.Reason == reason })
}

func waitCondition[T cluster.Object](c *Cluster, key, kind string, done func(*metav1.Condition) bool) metav1.Condition {
	c.T.Helper()
	return *cluster.Condition(WaitFor(c, key, func(object T) bool {
		condition := cluster.Condition(object, kind)
		return condition != nil && done(condition)
	}), kind)
}

// WaitGone waits until there is no such object.
func WaitGone[T cluster.Object](c *Cluster, key string) {
	c.T.Helper()
	if err := cluster.WaitGone[T](c.Context(), c.Cluster, key); err != nil {
		object := Get[T](c, key)
		c.T.Fatalf("waiting for %T %s to go: %v; it is:\n%s", object, key, err, Dump(object))
	}
}

// Eventually retries assertions until they all hold, and fails with those that last didn't. Inside, use only the given t.
func (c *Cluster) Eventually(check func(t *assert.CollectT)) {
	c.T.Helper()
	require.EventuallyWithT(c.T, check, Timeout, 100*time.Millisecond)
}

// Settle waits until a service has written nothing but its Lease for a second.
func (c *Cluster) Settle(service string) {
	c.T.Helper()
	c.Must(c.AwaitQuiet(c.Context(), time.Second, c.User(service)))
}

// Dump renders an object for a failure's message.
func Dump(object cluster.Object) string {
	if reflect.ValueOf(object).IsNil() {
		return "no such object"
	}
	object = object.DeepCopyObject().(cluster.Object)
	object.SetManagedFields(nil)
	text, err := yaml.Marshal(object)
	if err != nil {
		return fmt.Sprint(object)
	}
	return string(text)
}
