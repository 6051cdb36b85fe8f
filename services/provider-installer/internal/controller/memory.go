package controller

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/internal/apply"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// memory is what is kept of a provider between its syncs. Losing it costs time, and nothing else.
// As the provider's [inputs.Reader], it watches exactly what the last sync has read.
type memory struct {
	inputs.Live
	service  *kit.Service
	wake     func()
	rendered *rendered
	// applied is what the cluster has in full. It is nil while a change or a removal is half done.
	applied *apply.Set

	mu        sync.Mutex
	watches   map[string]*watch
	forgotten bool
}

// rendered is a release that is ready to be applied.
type rendered struct {
	*apply.Set
	fingerprint      string
	contract, digest string
	warnings         []string
}

type watch struct {
	cache interface{ Stop() }
	used  bool
}

func (in *installer) remember(provider providers.Provider) *memory {
	kind, key := in.kinds[provider.Type()], kit.KeyOf(provider)
	held, _ := in.memories.LoadOrStore(apply.Owner(provider), &memory{
		Live: in.live, service: in.service, watches: map[string]*watch{}, wake: func() { kind.Wake(key) },
	})
	return held.(*memory)
}

func (in *installer) forget(provider providers.Provider) {
	if held, found := in.memories.LoadAndDelete(apply.Owner(provider)); found {
		held.(*memory).sweep(true)
	}
}

// sweep ends the watches that were not read since the last sweep.
func (m *memory) sweep(forget bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forgotten = m.forgotten || forget
	for key, watch := range m.watches {
		if !watch.used || m.forgotten {
			watch.cache.Stop()
			delete(m.watches, key)
		}
		watch.used = false
	}
}

// read lists objects, and has a change in them wake the provider. Until its watch has caught up, it asks the API server.
func read[T kit.Object](ctx context.Context, m *memory, client *kit.Client[T], filter kit.Filter) ([]T, error) {
	key := fmt.Sprintf("%T %v %v", client, client.Kind(), filter)
	m.mu.Lock()
	held := m.watches[key]
	if held == nil {
		cache := kit.WatchAs(m.service, client, filter, func(object T) (T, bool) {
			object.SetManagedFields(nil)
			delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
			return object, true
		})
		cache.Notify(m.wake)
		held = &watch{cache: cache}
		m.watches[key] = held
	}
	held.used = true
	m.mu.Unlock()
	if cache := held.cache.(*kit.Cache[T]); cache.Synced() {
		return cache.List(), nil
	}
	return client.FetchAll(ctx, filter)
}

func readOne[T kit.Object](ctx context.Context, m *memory, client *kit.Client[T], namespace, name string) (none T, _ error) {
	if name == "" {
		return none, nil // As a filter, it would match all.
	}
	found, err := read(ctx, m, client, kit.Filter{Namespace: namespace, Name: name})
	if len(found) == 0 {
		return none, err
	}
	return found[0], err
}

func (m *memory) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return readOne(ctx, m, m.Secrets, namespace, name)
}

func (m *memory) ConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	return readOne(ctx, m, m.ConfigMaps, namespace, name)
}

func (m *memory) Releases(ctx context.Context, namespace string, selector labels.Selector) ([]*metav1.PartialObjectMetadata, error) {
	return read(ctx, m, m.Headers, kit.Filter{Namespace: namespace, Labels: selector})
}
