package conformance

import (
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/equality"

	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
)

// Drift is one change to what a service made.
type Drift struct {
	Name string
	// Check makes the change, and waits for the repair.
	Check func(*testkit.Cluster)
}

// Deleted deletes an object, which must come back.
func Deleted[T cluster.Object](key string) Drift {
	return Drift{"deleted " + key, func(c *testkit.Cluster) {
		before := testkit.Get[T](c, key)
		c.Must(c.Delete(c.Context(), before))
		testkit.WaitFor(c, key, func(object T) bool { return object.GetUID() != before.GetUID() })
	}}
}

// Edited changes or removes fields that the service owns. The object's labels and content must return to what they were.
func Edited[T cluster.Object](key string, change func(T)) Drift {
	return Drift{"edited " + key, func(c *testkit.Cluster) {
		before := content(c, testkit.Get[T](c, key))
		require.NotEqual(c.T, before, content(c, testkit.Edit(c, key, change)), "the edit changed nothing")
		testkit.WaitFor(c, key, func(object T) bool { return equality.Semantic.DeepEqual(before, content(c, object)) })
	}}
}

func content(c *testkit.Cluster, object cluster.Object) map[string]any {
	untyped, err := cluster.Untyped(object)
	c.Must(err)
	delete(untyped.Object, "status")
	untyped.Object["metadata"] = object.GetLabels()
	return untyped.Object
}
