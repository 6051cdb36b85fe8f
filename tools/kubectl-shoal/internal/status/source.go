package status

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"shoal.dev/services/runtime-rollout/preview"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
	"shoal.dev/tools/kubectl-shoal/internal/engine"
)

const (
	pollInterval = 2 * time.Second
	// outageMemory outlasts the longest pause between a watch's tries to reconnect.
	outageMemory = 12 * time.Second
)

// snapshot is the cluster at one moment.
type snapshot struct {
	areas     []survey.Area
	forbidden []string
	stale     bool
	// nodeNamespace is empty if it isn't known.
	nodeNamespace string
	// rollouts and nodes are read only for --nodes. Without them, the cost doesn't grow with the cluster.
	rollouts []*v1alpha1.RuntimeRollout
	nodes    []*preview.Node
}

func nodeClient(api *kit.API) *kit.Client[*corev1.Node] {
	return kit.NewClient[*corev1.Node](api, "nodes")
}

func fetch(ctx context.Context, api *kit.API, withNodes bool) (*snapshot, error) {
	seen := &snapshot{}
	requests, ctx := errgroup.WithContext(ctx)
	requests.Go(func() (err error) {
		seen.areas, seen.forbidden, err = survey.Fetch(ctx, api)
		return err
	})
	requests.Go(func() error {
		// It only completes a hint.
		seen.nodeNamespace, _ = engine.NodeNamespace(ctx, api)
		return nil
	})
	if withNodes {
		requests.Go(func() error {
			rollouts, err := engine.Rollouts(api).FetchAll(ctx, kit.Filter{})
			if seen.rollouts = rollouts; apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
		requests.Go(func() error {
			nodes, err := nodeClient(api).FetchAll(ctx, kit.Filter{})
			for _, node := range nodes {
				seen.nodes = append(seen.nodes, preview.NodeOf(node))
			}
			return err
		})
	}
	return seen, requests.Wait()
}

// follow returns a function that gives the latest snapshot. It watches, unless the user lacks a right: no cache would then fill.
func follow(ctx context.Context, api *kit.API, first *snapshot, withNodes bool) (latest func() *snapshot, err error) {
	if len(first.forbidden) > 0 {
		return poll(ctx, api, first, withNodes), nil
	}
	service, err := kit.NewService(ctx, api, "")
	if err != nil {
		return nil, err
	}
	watcher := survey.Watch(service)
	addNodes := func(*snapshot) {}
	if withNodes {
		rollouts := kit.WatchWith(service, engine.Rollouts(api), kit.Filter{Optional: true})
		nodes := kit.WatchAs(service, nodeClient(api), kit.Filter{}, func(node *corev1.Node) (*preview.Node, bool) { return preview.NodeOf(node), true })
		addNodes = func(seen *snapshot) { seen.rollouts, seen.nodes = rollouts.List(), nodes.List() }
	}
	return func() *snapshot {
		seen := &snapshot{areas: watcher.Areas(time.Now()), nodeNamespace: first.nodeNamespace, stale: time.Since(api.LastOutage()) < outageMemory}
		addNodes(seen)
		return seen
	}, service.Start(ctx)
}

func poll(ctx context.Context, api *kit.API, last *snapshot, withNodes bool) func() *snapshot {
	fetched := time.Now()
	return func() *snapshot {
		if time.Since(fetched) >= pollInterval {
			if seen, err := fetch(ctx, api, withNodes); err == nil {
				last = seen
			} else {
				last.stale = ctx.Err() == nil
			}
			fetched = time.Now()
		}
		return last
	}
}
