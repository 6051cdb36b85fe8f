// Package survey reads how the services and objects declared in package areas stand, by watching or once.
package survey

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// Area is a declared area as the cluster has it.
type Area struct {
	Declared areas.Area
	// Services has every declared service, installed or not.
	Services []Service
}

// Installed lists the services that have a Deployment.
func (a Area) Installed() []Service {
	return slices.DeleteFunc(slices.Clone(a.Services), func(service Service) bool { return !service.Installed })
}

var ofServices = kit.Filter{Labels: kit.HasLabel(v1alpha1.ServiceLabel)}

// Watcher keeps a survey current. Its chart grants the rights in common.surveyRules.
type Watcher struct {
	deployments *kit.Cache[deployment]
	leases      *kit.Cache[*coordinationv1.Lease]
	objects     map[areas.Kind]*kit.Cache[Object]
}

// Watch starts the watches. A kind's API may be absent, and appear later.
func Watch(service *kit.Service) *Watcher {
	w := &Watcher{
		deployments: kit.WatchAs(service, kit.NewClient[*appsv1.Deployment](service.API, "deployments"), ofServices, readDeployment),
		leases:      kit.Watch[*coordinationv1.Lease](service, "leases", ofServices).Cache,
		objects:     map[areas.Kind]*kit.Cache[Object]{},
	}
	for _, kind := range areas.Kinds() {
		w.objects[kind] = kit.WatchAs(service, clientFor(service.API, kind), kit.Filter{Optional: true},
			func(live *unstructured.Unstructured) (Object, bool) { return ReadObject(kind, live), true })
	}
	return w
}

// Notify calls wake on any change. A Lease lapses without one, at its service's Until.
func (w *Watcher) Notify(wake func()) {
	w.deployments.Notify(wake)
	w.leases.Notify(wake)
	for _, objects := range w.objects {
		objects.Notify(wake)
	}
}

// Areas returns every declared area.
func (w *Watcher) Areas(now time.Time) []Area {
	return assemble(w.deployments.List(), w.leases.List(), func(kind areas.Kind) []Object { return w.objects[kind].List() }, now)
}

// Fetch returns every declared area, read from the API server with all requests at once.
// What the user may not list counts as empty, and is named in forbidden.
func Fetch(ctx context.Context, api *kit.API) (surveyed []Area, forbidden []string, err error) {
	var (
		deployments []deployment
		leases      []*coordinationv1.Lease
		kinds       = areas.Kinds()
		objects     = make([][]Object, len(kinds))
		mu          sync.Mutex
	)
	tolerate := func(resource string, err error) error {
		if apierrors.IsForbidden(err) {
			mu.Lock()
			defer mu.Unlock()
			forbidden = append(forbidden, resource)
		} else if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("list %s: %w", resource, err)
		}
		return nil
	}

	requests, ctx := errgroup.WithContext(ctx)
	requests.Go(func() error {
		listed, err := kit.NewClient[*appsv1.Deployment](api, "deployments").FetchAll(ctx, ofServices)
		for _, live := range listed {
			if d, ours := readDeployment(live); ours {
				deployments = append(deployments, d)
			}
		}
		return tolerate("deployments", err)
	})
	requests.Go(func() (err error) {
		leases, err = kit.NewClient[*coordinationv1.Lease](api, "leases").FetchAll(ctx, ofServices)
		return tolerate("leases", err)
	})
	for i, kind := range kinds {
		requests.Go(func() error {
			listed, err := clientFor(api, kind).FetchAll(ctx, kit.Filter{})
			for _, live := range listed {
				objects[i] = append(objects[i], ReadObject(kind, live))
			}
			return tolerate(kind.Definition(), err)
		})
	}
	if err := requests.Wait(); err != nil {
		return nil, nil, err
	}
	slices.Sort(forbidden)
	return assemble(deployments, leases, func(kind areas.Kind) []Object { return objects[slices.Index(kinds, kind)] }, time.Now()), forbidden, nil
}

func clientFor(api *kit.API, kind areas.Kind) *kit.Client[*unstructured.Unstructured] {
	return kit.NewClientFor[*unstructured.Unstructured](api, kind.GroupVersionKind(), kind.Resource)
}

func assemble(deployments []deployment, leases []*coordinationv1.Lease, objects func(areas.Kind) []Object, now time.Time) []Area {
	surveyed := make([]Area, len(areas.All))
	for i, area := range areas.All {
		surveyed[i].Declared = area
		for _, declared := range area.Services {
			service := readService(declared.Name, deployments, leases, now)
			for _, kind := range declared.Kinds {
				service.Objects = append(service.Objects, objects(kind)...)
			}
			surveyed[i].Services = append(surveyed[i].Services, service)
		}
	}
	return surveyed
}
