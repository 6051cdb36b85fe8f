package kit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/shared/api/v1alpha1"
)

// intentAnnotation holds a hash of what was last applied.
const intentAnnotation = "shoal.dev/applied"

// ErrNotOurs is returned for an object of the wanted name that someone else made.
var ErrNotOurs = errors.New("exists and was not made by Shoal")

// Mine selects what this service has made through Ensure or Adopt.
func (a *API) Mine() labels.Selector {
	return labels.SelectorFromSet(labels.Set{v1alpha1.ManagedByLabel: a.Name})
}

// Ensure makes the object as desired, and returns it as it is now. It writes only if the
// desired state has changed or someone has changed a field of ours, and leaves other
// writers' fields alone. It refuses an object that is someone else's with [ErrNotOurs].
func (s *Store[T]) Ensure(ctx context.Context, desired T) (T, error) {
	live, found := s.Get(desired.GetNamespace(), desired.GetName())
	if !found {
		// A narrow cache doesn't show what others have made.
		var err error
		if live, err = s.Fetch(ctx, desired.GetNamespace(), desired.GetName()); apierrors.IsNotFound(err) {
			return s.Adopt(ctx, desired)
		} else if err != nil {
			return live, fmt.Errorf("read %s: %w", s.describe(desired), err)
		}
	}
	if !s.Owns(live) {
		return live, fmt.Errorf("%s %w", s.describe(desired), ErrNotOurs)
	}
	return s.Adopt(ctx, desired)
}

// Adopt is Ensure for an object that is taken over from whoever made it. The unclaimed fields, such as
// "spec.paused", are left to others although the Go type would send their zero values.
func (s *Store[T]) Adopt(ctx context.Context, desired T, unclaimed ...string) (T, error) {
	fields, err := s.intent(desired)
	if err != nil {
		return desired, err
	}
	for _, path := range unclaimed {
		unstructured.RemoveNestedField(fields, strings.Split(path, ".")...)
	}
	intent := unstructured.Unstructured{Object: fields}
	intent.SetLabels(labels.Merge(desired.GetLabels(), labels.Set{v1alpha1.ManagedByLabel: s.api.Name}))
	hash := Hash(fields)
	intent.SetAnnotations(labels.Merge(desired.GetAnnotations(), labels.Set{intentAnnotation: hash}))

	live, found := s.Get(desired.GetNamespace(), desired.GetName())
	if found && live.GetAnnotations()[intentAnnotation] == hash && stillOwned(live, s.api.Name, fields) {
		return live, nil
	}
	if live, err = s.ApplyFields(ctx, desired.GetNamespace(), desired.GetName(), fields); err != nil {
		return live, fmt.Errorf("apply %s: %w", s.describe(desired), err)
	}
	return live, nil
}

// Remove deletes the named object if it is there and ours, and says whether it is gone.
func (s *Store[T]) Remove(ctx context.Context, namespace, name string) (gone bool, err error) {
	live, found := s.Get(namespace, name)
	if !found || !s.Owns(live) {
		return true, nil
	}
	if err := s.Delete(ctx, live); err != nil {
		return false, fmt.Errorf("delete %s: %w", s.describe(live), err)
	}
	return false, nil
}

// Owns says whether this service made or adopted the object.
func (c *Client[T]) Owns(object T) bool {
	return object.GetLabels()[v1alpha1.ManagedByLabel] == c.api.Name ||
		slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return appliedBy(entry, c.api.Name) })
}

// Hash is a short, stable digest of a value's JSON.
func Hash(value any) string {
	digest := sha256.New()
	if err := json.NewEncoder(digest).Encode(value); err != nil {
		panic(fmt.Sprintf("hash a %T: %v", value, err))
	}
	return hex.EncodeToString(digest.Sum(nil))[:10]
}

// intent is the object as server-side apply should get it: with its kind, and without status or nulls.
func (c *Client[T]) intent(object T) (map[string]any, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(Copy(object))
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", c.describe(object), err)
	}
	fields["apiVersion"], fields["kind"] = c.kind.ToAPIVersionAndKind()
	delete(fields, "status")
	dropNulls(fields)
	return fields, nil
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, field any) bool {
			dropNulls(field)
			return field == nil
		})
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

func (c *Client[T]) describe(object T) string { return c.kind.Kind + " " + KeyOf(object).String() }
