package conformance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/cluster"
)

// CheckStatus says how one version of an object would mislead a reader that follows kstatus, as Flux and Helm do.
func CheckStatus(health v1alpha1.Health, generation int64) error {
	find := func(kind string) *metav1.Condition { return meta.FindStatusCondition(health.Conditions, kind) }
	ready, reconciling, stalled := find(v1alpha1.ConditionReady), find(v1alpha1.ConditionReconciling), find(v1alpha1.ConditionStalled)
	for _, condition := range []*metav1.Condition{ready, reconciling, stalled} {
		switch {
		case condition == nil:
		case condition != ready && condition.Status != metav1.ConditionTrue:
			return fmt.Errorf("%s is present while it is not true", condition.Type)
		case condition.ObservedGeneration != health.ObservedGeneration:
			return fmt.Errorf("%s and the status differ in observedGeneration", condition.Type)
		case condition.Reason == "" || condition.Message == "":
			return fmt.Errorf("%s lacks a reason or a message", condition.Type)
		}
	}
	switch busy := reconciling != nil || stalled != nil; {
	case health.ObservedGeneration > generation:
		return errors.New("observedGeneration is ahead of the generation")
	case ready == nil && (health.ObservedGeneration == 0 || health.ObservedGeneration == generation):
		return errors.New("it reads as current before Ready is set: default status.observedGeneration to -1 in the CRD")
	case reconciling != nil && stalled != nil:
		return errors.New("it is both Reconciling and Stalled")
	case ready != nil && busy == (ready.Status == metav1.ConditionTrue):
		return errors.New("it must be exactly one of Ready, Reconciling and Stalled")
	}
	return nil
}

// watchStatus checks every version of every object of the manifest's custom kinds. The function that it returns lists the faults.
func (s *suite) watchStatus(c *testkit.Cluster) func() []string {
	var mu sync.Mutex
	faults := map[string]bool{}
	report := func(fault string) {
		mu.Lock()
		defer mu.Unlock()
		faults[fault] = true
	}
	ctx, watched := c.T.Context(), map[schema.GroupVersionKind]bool{}
	for _, object := range s.objects {
		kind := object.GroupVersionKind()
		if !s.mustBeReady(object) || watched[kind] {
			continue
		}
		watched[kind] = true
		inAnyNamespace := object.DeepCopy()
		inAnyNamespace.SetNamespace("")
		client, err := c.Resource(inAnyNamespace)
		c.Must(err)
		// The first list waits for the server's cache of a new kind.
		list, err := client.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		c.Must(err)
		watcher, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
		c.Must(err)
		go func() {
			for event := range watcher.ResultChan() {
				if live, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
					if err := CheckStatus(cluster.Health(live), live.GetGeneration()); err != nil {
						report(fmt.Sprintf("%s %s: %v", kind.Kind, cluster.KeyOf(live), err))
					}
				}
			}
			report("the watch on " + kind.Kind + " ended early")
		}()
	}
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(maps.Keys(faults))
	}
}
