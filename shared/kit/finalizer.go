package kit

import (
	"context"
	"fmt"
	"slices"
)

// AddFinalizer stores the finalizer, and updates the sync's copy of the object.
func (c *Client[T]) AddFinalizer(ctx context.Context, object T, finalizer string) error {
	if slices.Contains(object.GetFinalizers(), finalizer) {
		return nil
	}
	return c.setFinalizers(ctx, object, append(slices.Clone(object.GetFinalizers()), finalizer))
}

// RemoveFinalizer is the reverse of AddFinalizer.
func (c *Client[T]) RemoveFinalizer(ctx context.Context, object T, finalizer string) error {
	if !slices.Contains(object.GetFinalizers(), finalizer) {
		return nil
	}
	return c.setFinalizers(ctx, object, slices.DeleteFunc(slices.Clone(object.GetFinalizers()), func(f string) bool { return f == finalizer }))
}

func (c *Client[T]) setFinalizers(ctx context.Context, object T, finalizers []string) error {
	// The version keeps the list from overwriting another writer's change to it.
	stored, err := c.Patch(ctx, object.GetNamespace(), object.GetName(), map[string]any{
		"metadata": map[string]any{"resourceVersion": object.GetResourceVersion(), "finalizers": finalizers},
	})
	if err != nil {
		return fmt.Errorf("set the finalizers of %s: %w", c.describe(object), err)
	}
	object.SetFinalizers(finalizers)
	object.SetResourceVersion(stored.GetResourceVersion())
	if released(object) {
		// The write that releases an object brings no new version, so the caches would still show the finalizer.
		c.caches.each(func(cache observer[T]) { cache.Deleting(Copy(object)) })
	}
	return nil
}

// released says that nothing holds a deleted object any more.
func released(object Object) bool {
	return object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0
}
