package kit

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fieldSet is a level of managedFields: "f:name" for a field, "k:{…}" or "v:…" for a list item.
type fieldSet map[string]fieldSet

func appliedBy(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// stillOwned says whether the manager owns every field that it applied. Whoever changes or
// removes a field takes it from its owner, so this finds drift without knowing the server's
// defaults or how it normalises values.
func stillOwned(live metav1.Object, manager string, applied map[string]any) bool {
	for _, entry := range live.GetManagedFields() {
		if !appliedBy(entry, manager) || entry.FieldsV1 == nil {
			continue
		}
		var owned fieldSet
		encoded, err := entry.FieldsV1.MarshalJSON()
		return err == nil && json.Unmarshal(encoded, &owned) == nil && owned.coversFields(withoutIdentity(applied))
	}
	return false
}

// StillOwned is for a service that applies objects by itself. It says whether all the applied fields are still ours.
func (a *API) StillOwned(live metav1.Object, applied map[string]any) bool {
	return stillOwned(live, a.Name, applied)
}

// withoutIdentity leaves out the fields that have no owner.
func withoutIdentity(applied map[string]any) map[string]any {
	fields := maps.Clone(applied)
	delete(fields, "apiVersion")
	delete(fields, "kind")
	metadata, _ := fields["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	delete(metadata, "name")
	delete(metadata, "namespace")
	delete(metadata, "uid")
	fields["metadata"] = metadata
	return fields
}

func (s fieldSet) covers(value any) bool {
	if len(s) == 0 {
		return true // Owned as a whole.
	}
	switch value := value.(type) {
	case map[string]any:
		return s.coversFields(value)
	case []any:
		for _, item := range value {
			if !s.coversItem(item) {
				return false
			}
		}
	}
	return true
}

func (s fieldSet) coversFields(fields map[string]any) bool {
	for name, value := range fields {
		below, owned := s["f:"+name]
		if !owned && !isEmpty(value) || !below.covers(value) {
			return false
		}
	}
	return true
}

func (s fieldSet) coversItem(item any) bool {
	for selector, below := range s {
		if selects(selector, item) && below.covers(item) {
			return true
		}
	}
	return false
}

func selects(selector string, item any) bool {
	var want any
	_, encoded, _ := strings.Cut(selector, ":")
	decoder := json.NewDecoder(strings.NewReader(encoded))
	decoder.UseNumber()
	if decoder.Decode(&want) != nil {
		return false
	}
	keys, keyed := want.(map[string]any)
	if !keyed {
		return fmt.Sprint(want) == fmt.Sprint(item)
	}
	fields, _ := item.(map[string]any)
	for name, key := range keys {
		// A key that the item leaves out, such as a port's protocol, was defaulted.
		if field, set := fields[name]; set && fmt.Sprint(field) != fmt.Sprint(key) {
			return false
		}
	}
	return true
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if !isEmpty(field) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return false
}
