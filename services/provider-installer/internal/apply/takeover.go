package apply

import (
	"bytes"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// predecessors are the field managers of the Cluster API operator, when it creates and when it repairs, and of clusterctl.
var predecessors = []string{"manager", "capi-operator", "clusterctl"}

func byPredecessor(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && slices.Contains(predecessors, entry.Manager)
}

func (c *change) inherited() bool {
	live := c.object.live
	return live != nil && ownerOf(live) == "" && slices.ContainsFunc(live.ManagedFields, byPredecessor)
}

// takeFields makes the predecessors' fields ours, so that an apply removes those that we don't want. Among them
// is the owner reference, for which the garbage collector would delete the object after a restore from backup.
func (a *Applier) takeFields(ctx context.Context, c *change) error {
	live, taken := c.object.live, &fieldpath.Set{}
	_, aggregated := c.content.Object["aggregationRule"]
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range live.ManagedFields {
		if !byPredecessor(entry) && entry.Manager != a.service.Name || entry.FieldsV1 == nil {
			entries = append(entries, entry)
			continue
		}
		var owned fieldpath.Set
		encoded, err := entry.FieldsV1.MarshalJSON()
		if err == nil {
			err = owned.FromJSON(bytes.NewReader(encoded))
		}
		if err != nil {
			return err
		}
		owned.Iterate(func(path fieldpath.Path) {
			if !setAtRunTime(path, aggregated) {
				taken.Insert(path.Copy())
			}
		})
	}
	encoded, err := taken.ToJSON()
	if err != nil {
		return err
	}
	ours := metav1.ManagedFieldsEntry{
		Manager: a.service.Name, Operation: metav1.ManagedFieldsOperationApply, APIVersion: c.content.GetAPIVersion(), FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{},
	}
	if err := ours.FieldsV1.UnmarshalJSON(encoded); err != nil {
		return err
	}
	_, err = c.kind.headers.Patch(ctx, live.Namespace, live.Name, map[string]any{
		"metadata": map[string]any{"resourceVersion": live.ResourceVersion, "managedFields": append(entries, ours)},
	})
	return err
}

// setAtRunTime finds the fields that others fill in. The providers' own controllers are called "manager" too.
func setAtRunTime(path fieldpath.Path, aggregated bool) bool {
	is := func(i int, name string) bool {
		return i < len(path) && path[i].FieldName != nil && *path[i].FieldName == name
	}
	return is(len(path)-1, "caBundle") || is(0, "data") || is(0, "rules") && aggregated || is(0, "metadata") && (is(1, "annotations") || is(1, "finalizers"))
}
