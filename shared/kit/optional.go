package kit

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var definitionKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// awaitAPI watches a CustomResourceDefinition, and returns once served does say so.
func awaitAPI(ctx context.Context, service *Service, definition string, served func() bool) {
	client := NewClientFor[*metav1.PartialObjectMetadata](service.API, definitionKind, "customresourcedefinitions")
	watched := WatchWith(service, client, Filter{Name: definition})
	defer watched.Stop()
	changed := make(chan struct{}, 1)
	watched.OnChange(func(Change[*metav1.PartialObjectMetadata]) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})

	// Each API server starts to serve a definition a little after its last change, with no event.
	var again <-chan time.Time
	for delay := time.Duration(0); ; delay = min(2*delay, 5*time.Minute) {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			delay = 100 * time.Millisecond
		case <-again:
		}
		if served() {
			return
		}
		if again = nil; len(watched.List()) > 0 {
			again = time.After(delay)
		}
	}
}
