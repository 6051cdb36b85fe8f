// Package references copies the Secrets and ConfigMaps that a CcRuntime names from the
// original operator's namespace, where its pods ran, to the namespace of the node pods.
package references

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// patience is how long a source's watch may take to start. It never does once the namespace, with our Role, is gone.
const patience = 10 * time.Second

// Copies is for use by one worker.
type Copies struct {
	secrets    *copier[*corev1.Secret]
	configMaps *copier[*corev1.ConfigMap]
}

// Watch starts the watches on the copies. That on a source starts once it is named.
func Watch(service *kit.Service, from, to string) *Copies {
	return &Copies{
		newCopier(service, "secrets", from, to, func(meta metav1.ObjectMeta, source *corev1.Secret) *corev1.Secret {
			return &corev1.Secret{ObjectMeta: meta, Type: source.Type, Data: source.Data}
		}),
		newCopier(service, "configmaps", from, to, func(meta metav1.ObjectMeta, source *corev1.ConfigMap) *corev1.ConfigMap {
			return &corev1.ConfigMap{ObjectMeta: meta, Data: source.Data, BinaryData: source.BinaryData}
		}),
	}
}

// Notify calls wake when a source or a copy changes.
func (c *Copies) Notify(wake func()) {
	c.secrets.notify(wake)
	c.configMaps.notify(wake)
}

// Provide brings the spec's copies up to date, and says whether its pods have all that they need.
func (c *Copies) Provide(ctx context.Context, spec *v1alpha1.RuntimeRolloutSpec) (outcome kit.Outcome, provided bool) {
	wanted := find(spec)
	if outcome, provided = c.secrets.provide(ctx, wanted.secrets); !provided {
		return outcome, false
	}
	return c.configMaps.provide(ctx, wanted.configMaps)
}

// Prune deletes the copies that none of the specs names.
func (c *Copies) Prune(ctx context.Context, specs ...*v1alpha1.RuntimeRolloutSpec) error {
	wanted := find(specs...)
	return errors.Join(c.secrets.prune(ctx, wanted.secrets), c.configMaps.prune(ctx, wanted.configMaps))
}

type source[T kit.Object] struct {
	*kit.Store[T]
	since time.Time
}

type copier[T kit.Object] struct {
	service  *kit.Service
	from, to string
	copyOf   func(metav1.ObjectMeta, T) T
	copies   *kit.Store[T]
	sources  map[string]source[T]
	wake     func()
}

func newCopier[T kit.Object](service *kit.Service, resource, from, to string, copyOf func(metav1.ObjectMeta, T) T) *copier[T] {
	return &copier[T]{
		service: service, from: from, to: to, copyOf: copyOf, sources: map[string]source[T]{},
		copies: kit.Watch[T](service, resource, kit.Filter{Namespace: to}),
	}
}

func (c *copier[T]) notify(wake func()) {
	c.wake = wake
	c.copies.Notify(wake)
}

func (c *copier[T]) source(name string) source[T] {
	if _, watched := c.sources[name]; !watched {
		c.sources[name] = source[T]{kit.WatchWith(c.service, c.copies.Client, kit.Filter{Namespace: c.from, Name: name}), time.Now()}
		c.sources[name].Notify(c.wake)
	}
	return c.sources[name]
}

// provide leaves alone what the user has put there directly, and keeps a copy whose source has gone.
func (c *copier[T]) provide(ctx context.Context, wanted names) (kit.Outcome, bool) {
	kind := c.copies.Kind().Kind
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return kit.Stalled("InvalidSpec", "spec.config names the %s %.80q, which is no valid name", kind, name), false
		}
		existing, present := c.copies.Get(c.to, name)
		if present && !c.copies.Owns(existing) {
			continue
		}
		source := c.source(name)
		wait := time.Until(source.since.Add(patience))
		switch original, found := source.Get(c.from, name); {
		case found:
			if _, err := c.copies.Adopt(ctx, c.copyOf(metav1.ObjectMeta{Namespace: c.to, Name: name}, original)); err != nil {
				return kit.Failed(err), false
			}
		case present:
		case !source.Synced() && wait > 0:
			return kit.Waiting("CopyingReferences", "reading %s %s/%s", kind, c.from, name).RecheckAfter(wait), false
		case wanted[name]:
			return kit.Stalled("ReferenceMissing", "spec.config names the %s %s: create it in the namespace %s or %s", kind, name, c.from, c.to), false
		}
	}
	return kit.Outcome{}, true
}

func (c *copier[T]) prune(ctx context.Context, wanted names) (err error) {
	for name, source := range c.sources {
		if _, needed := wanted[name]; !needed {
			source.Stop()
			delete(c.sources, name)
		}
	}
	for _, existing := range c.copies.List() {
		if _, needed := wanted[existing.GetName()]; !needed && c.copies.Owns(existing) {
			err = errors.Join(err, c.copies.Delete(ctx, existing))
		}
	}
	return err
}
