// Package takeover frees the original's objects of what ties them to it.
package takeover

import (
	"context"
	"fmt"
	"slices"

	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/kata-config/translate"
	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/kit"
)

// classFinalizer is the original's, which nothing else would ever release.
const classFinalizer = "kataconfig.openshift.io/runtime-class-cleanup"

// Classes are the cluster's RuntimeClasses.
type Classes struct {
	*kit.Store[*nodev1.RuntimeClass]
}

// WatchClasses declares their watch.
func WatchClasses(service *kit.Service) Classes {
	return Classes{kit.Watch[*nodev1.RuntimeClass](service, "runtimeclasses", kit.Filter{})}
}

// Free releases the original's finalizer. A class that no rollout takes over keeps its owner, and goes with it.
func (c Classes) Free(ctx context.Context) error {
	if class, exists := c.Get("", translate.Class); exists {
		if err := Disown(ctx, c.Client, class); err != nil {
			return err
		}
	}
	for _, class := range c.List() {
		if err := c.RemoveFinalizer(ctx, kit.Copy(class), classFinalizer); err != nil {
			return err
		}
	}
	return nil
}

// Disown removes an object's reference to a KataConfig. The garbage collector would
// otherwise delete it once that comes back from a backup, or goes with its API.
func Disown[T kit.Object](ctx context.Context, client *kit.Client[T], object T) error {
	owners := slices.DeleteFunc(slices.Clone(object.GetOwnerReferences()), func(owner metav1.OwnerReference) bool {
		return owner.APIVersion == kataconfig.GroupVersion.String()
	})
	if len(owners) == len(object.GetOwnerReferences()) {
		return nil
	}
	if _, err := client.Patch(ctx, object.GetNamespace(), object.GetName(), map[string]any{
		"metadata": map[string]any{"resourceVersion": object.GetResourceVersion(), "ownerReferences": owners},
	}); err != nil {
		return fmt.Errorf("take over %s %s: %w", client.Kind().Kind, kit.KeyOf(object), err)
	}
	return nil
}
