// Package revision keeps the runtimes that a rollout has asked for, as ControllerRevisions.
// A node is repaired and uninstalled with its own revision, which the spec may have left behind.
package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// Revision is one stored runtime.
type Revision struct {
	ID      string
	Runtime *v1alpha1.Runtime
	// Number grows with each change of the spec, also one that goes back.
	Number int64
	// First marks the runtime that the rollout was created with.
	First bool

	rollout string
	object  *appsv1.ControllerRevision
}

// firstAnnotation outlasts the renumbering of a rollback.
const firstAnnotation = "shoal.dev/first-revision"

// History holds the revisions of all rollouts. They have no owner reference,
// or the garbage collector would take them after a restore from backup.
type History struct {
	namespace string
	client    *kit.Client[*appsv1.ControllerRevision]
	*kit.Cache[Revision]
}

// Watch keeps the history in the namespace.
func Watch(service *kit.Service, namespace string) *History {
	client := kit.NewClient[*appsv1.ControllerRevision](service.API, "controllerrevisions")
	filter := kit.Filter{Namespace: namespace, Labels: kit.HasLabel(v1alpha1.RolloutLabel)}
	return &History{namespace, client, kit.WatchAs(service, client, filter, decode)}
}

func decode(object *appsv1.ControllerRevision) (Revision, bool) {
	revision := Revision{Number: object.Revision, First: object.Annotations[firstAnnotation] != "", rollout: object.Labels[v1alpha1.RolloutLabel]}
	if object.DeletionTimestamp != nil || json.Unmarshal(object.Data.Raw, &revision.Runtime) != nil || revision.Runtime == nil {
		return revision, false
	}
	revision.ID = ID(revision.Runtime)
	revision.object = &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{
		Namespace: object.Namespace, Name: object.Name, UID: object.UID, ResourceVersion: object.ResourceVersion,
	}}
	return revision, true
}

// ID names a runtime. It depends on nothing else, so that upgrading Shoal touches no node.
func ID(runtime *v1alpha1.Runtime) string { return kit.Hash(onNode(runtime)) }

// onNode leaves out what decides only how the image gets to a node.
func onNode(runtime *v1alpha1.Runtime) *v1alpha1.Runtime {
	runtime = runtime.DeepCopy()
	if runtime.Payload != nil {
		runtime.Payload.PullPolicy, runtime.Payload.PullSecrets = "", nil
	}
	slices.SortFunc(runtime.Handlers, func(a, b v1alpha1.Handler) int { return cmp.Compare(a.Name, b.Name) })
	return runtime
}

// Of lists a rollout's revisions, the newest first.
func (h *History) Of(rollout string) []Revision {
	revisions := slices.DeleteFunc(h.List(), func(r Revision) bool { return r.rollout != rollout })
	slices.SortStableFunc(revisions, func(a, b Revision) int { return cmp.Compare(b.Number, a.Number) })
	return revisions
}

// Record makes the rollout's runtime its newest revision.
func (h *History) Record(ctx context.Context, rollout *v1alpha1.RuntimeRollout) error {
	id, known := ID(&rollout.Spec.Runtime), h.Of(rollout.Name)
	number := int64(1)
	if len(known) > 0 {
		if known[0].ID == id {
			return nil
		}
		number = known[0].Number + 1
	}
	name := rollout.Name + "-" + id
	if slices.ContainsFunc(known, func(r Revision) bool { return r.ID == id }) {
		_, err := h.client.Patch(ctx, h.namespace, name, map[string]any{"revision": number})
		return describe(err, name)
	}

	data, err := json.Marshal(onNode(&rollout.Spec.Runtime))
	if err != nil {
		return describe(err, name)
	}
	object := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: name, Labels: map[string]string{v1alpha1.RolloutLabel: rollout.Name}},
		Data:       runtime.RawExtension{Raw: data},
		Revision:   number,
	}
	if len(known) == 0 {
		object.Annotations = map[string]string{firstAnnotation: "true"}
	}
	_, err = h.client.Create(ctx, object)
	return describe(err, name)
}

// Prune deletes the revisions that keep rejects. Age 0 is the newest.
func (h *History) Prune(ctx context.Context, rollout string, keep func(id string, age int) bool) error {
	for age, revision := range h.Of(rollout) {
		if keep(revision.ID, age) {
			continue
		}
		if err := h.client.Delete(ctx, revision.object); err != nil {
			return describe(err, revision.object.Name)
		}
	}
	return nil
}

func describe(err error, name string) error {
	if err != nil {
		return fmt.Errorf("ControllerRevision %s: %w", name, err)
	}
	return nil
}
