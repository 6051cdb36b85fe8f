package render

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"shoal.dev/shared/api/providers"
)

// finish leaves in each object only what we mean to own.
func (o *Output) finish(Input) error {
	var kept []*unstructured.Unstructured
	positions := map[string]int{}
	for _, object := range o.Objects {
		if object.GetAnnotations()[providers.SkipAnnotation] == "true" {
			continue
		}
		if err := disclaim(object); err != nil {
			return fmt.Errorf("%s: %w", describe(object), err)
		}
		key := KindOf(object).String() + "/" + object.GetNamespace() + "/" + object.GetName()
		first, repeated := positions[key]
		if !repeated {
			positions[key], kept = len(kept), append(kept, object)
			continue
		}
		// An additional manifest may amend an object of the release.
		amendment, err := json.Marshal(object.Object)
		if err == nil {
			err = edit(kept[first], mergePatch(amendment))
		}
		if err != nil {
			return fmt.Errorf("%s is there twice: %w", describe(object), err)
		}
	}
	if o.Objects = kept; len(kept) == 0 {
		return errors.New("the release has no objects")
	}
	return nil
}

func disclaim(object *unstructured.Unstructured) error {
	delete(object.Object, "status")
	for _, metadata := range Maps(object.Object, "metadata") {
		for _, field := range []string{"creationTimestamp", "generation", "managedFields", "ownerReferences", "resourceVersion", "uid"} {
			delete(metadata, field)
		}
	}
	if _, aggregated := object.Object["aggregationRule"]; aggregated {
		delete(object.Object, "rules")
	}
	injected := slices.ContainsFunc(slices.Collect(maps.Keys(object.GetAnnotations())), func(key string) bool {
		return strings.HasPrefix(key, "cert-manager.io/inject-") || strings.HasSuffix(key, ".openshift.io/inject-cabundle")
	})
	for _, config := range Maps(clientConfigs(object)) {
		// Many releases carry a placeholder, such as one newline.
		if bundle, _ := base64.StdEncoding.DecodeString(fmt.Sprint(config["caBundle"])); injected || !strings.Contains(string(bundle), "-----BEGIN") {
			delete(config, "caBundle")
		}
	}
	if KindOf(object) != SecretKind {
		return nil
	}
	// The server stores stringData as data, where we would not own it and so not see it drift.
	plain, _, err := unstructured.NestedStringMap(object.Object, "stringData")
	for key, value := range plain {
		err = errors.Join(err, unstructured.SetNestedField(object.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key))
	}
	delete(object.Object, "stringData")
	if _, _, notText := unstructured.NestedStringMap(object.Object, "data"); err != nil || notText != nil {
		return errors.New("each value in data and stringData must be a string; add quotes")
	}
	return nil
}
