package payload

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// watchLifetime bounds how long a connection that has silently died can hide a label.
const watchLifetime = time.Minute

// labelWatch follows whether the agent's node has one of some labels.
type labelWatch struct {
	mu    sync.Mutex
	found bool
	// since is when the present connection gave its first answer; zero during an outage.
	since time.Time
}

func watchLabels(ctx context.Context, kubeconfig, node string, labels map[string]string) (*labelWatch, error) {
	config, err := rest.InClusterConfig()
	if kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", kubeconfig)
	}
	if err != nil {
		return nil, err
	}
	if node == "" {
		return nil, errors.New("NODE_NAME is not set")
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	nodes := client.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	w := &labelWatch{}
	// The payload's own restart takes the API away on a k3s server, so errors never end the watch.
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := w.follow(ctx, nodes, node, labels); err != nil && ctx.Err() == nil {
			slog.Warn("Can't watch the node; trying again", "error", err)
		}
	}, time.Second)
	return w, nil
}

// follow relies on a watch with no resource version beginning with the present state.
func (w *labelWatch) follow(ctx context.Context, nodes metadata.ResourceInterface, name string, labels map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, watchLifetime)
	defer cancel()
	events, err := nodes.Watch(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		node, isNode := event.Object.(*metav1.PartialObjectMetadata)
		if !isNode {
			break
		}
		w.mu.Lock()
		w.found = false
		for key, wanted := range labels {
			value, present := node.Labels[key]
			w.found = w.found || (present && value == wanted)
		}
		if w.since.IsZero() {
			w.since = time.Now()
		}
		w.mu.Unlock()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.since = time.Time{}
	return nil
}

func (w *labelWatch) present() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.found
}

// absentFor is true once a working watch has shown no label for a while after a moment.
func (w *labelWatch) absentFor(while time.Duration, after time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.found && !w.since.IsZero() && min(time.Since(w.since), time.Since(after)) >= while
}
