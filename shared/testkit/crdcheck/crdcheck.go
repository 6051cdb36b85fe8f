// Package crdcheck proves that one of Shoal's CustomResourceDefinitions only adds to the original's.
package crdcheck

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// Definition is what the comparison reads of a CustomResourceDefinition.
type Definition struct {
	Spec struct {
		Group, Scope string
		Names        struct {
			Kind, Plural string
			ShortNames   []string
		}
		Versions []version
	}
}

type version struct {
	Name         string
	Served       bool
	Subresources map[string]any
	Schema       struct{ OpenAPIV3Schema schema }
}

// schema is generic, so that a keyword that nobody thought of is compared too.
type schema map[string]any

var templateLine = regexp.MustCompile(`(?m)^\{\{.*\n`)

// Read reads a definition from plain YAML, or from a chart's generated template.
func Read(t testing.TB, path ...string) Definition {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	var definition Definition
	require.NoError(t, yaml.Unmarshal(templateLine.ReplaceAll(text, nil), &definition))
	require.NotEmpty(t, definition.Spec.Versions, "%s holds no CustomResourceDefinition", filepath.Join(path...))
	return definition
}

// AssertSuperset fails for each way in which ours is narrower than the original.
func AssertSuperset(t testing.TB, original, ours Definition) {
	t.Helper()
	assert.Empty(t, Narrowings(original, ours))
}

// Narrowings lists where ours would refuse, drop or change something that the original takes.
// It errs towards reporting: a rule that the original lacks counts, whatever it says.
func Narrowings(original, ours Definition) []string {
	var found findings
	was, is := original.Spec, ours.Spec
	if was.Group != is.Group || was.Scope != is.Scope || was.Names.Kind != is.Names.Kind || was.Names.Plural != is.Names.Plural {
		found.add("spec", "the group, scope, kind or plural differs")
	}
	for _, name := range was.Names.ShortNames {
		if !slices.Contains(is.Names.ShortNames, name) {
			found.add("spec.names", "the short name %s is missing", name)
		}
	}
	for _, old := range was.Versions {
		i := slices.IndexFunc(is.Versions, func(v version) bool { return v.Name == old.Name && v.Served })
		if i < 0 {
			if old.Served {
				found.add(old.Name, "is not served")
			}
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(old.Subresources)) {
			if _, kept := is.Versions[i].Subresources[name]; !kept {
				found.add(old.Name, "the subresource %s is missing", name)
			}
		}
		found.compare(old.Name, old.Schema.OpenAPIV3Schema, is.Versions[i].Schema.OpenAPIV3Schema)
	}
	return found
}

type findings []string

func (f *findings) add(path, format string, args ...any) {
	*f = append(*f, path+": "+fmt.Sprintf(format, args...))
}

func (f *findings) compare(path string, was, is schema) {
	for _, keyword := range slices.Sorted(maps.Keys(is)) {
		if narrows(keyword, was, is) {
			f.add(path, "%s is %v, and was %v", keyword, is[keyword], was[keyword])
		}
	}
	for _, keyword := range []string{"nullable", "x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string"} {
		if was[keyword] == true && is[keyword] != true {
			f.add(path, "%s is no longer set", keyword)
		}
	}
	keepsAll := is["x-kubernetes-preserve-unknown-fields"] == true
	descend := func(path string, was, is schema) {
		if was != nil && is != nil {
			f.compare(path, was, is)
		} else if was != nil && !keepsAll {
			f.add(path, "is missing")
		}
	}
	descend(path+"[]", was.child("items"), is.child("items"))
	descend(path+".*", was.child("additionalProperties"), is.child("additionalProperties"))
	for _, name := range slices.Sorted(maps.Keys(was.child("properties"))) {
		descend(path+"."+name, was.child("properties").child(name), is.child("properties").child(name))
	}
}

func (s schema) child(key string) schema {
	child, _ := s[key].(map[string]any)
	return child
}

func narrows(keyword string, was, is schema) bool {
	old, had := was[keyword]
	switch keyword {
	case "description", "title", "example", "default", "properties", "items", "additionalProperties", "nullable",
		"x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string", "x-kubernetes-map-type":
		return false
	case "enum":
		return !had || !within(old, is[keyword])
	case "required":
		// A default fills the field in before it is asked for.
		return slices.ContainsFunc(is[keyword].([]any), func(name any) bool {
			return !within([]any{name}, old) && is.child("properties").child(name.(string))["default"] == nil
		})
	case "x-kubernetes-validations":
		return !within(rules(is[keyword]), rules(old))
	case "x-kubernetes-list-type":
		return is[keyword] != "atomic" && is[keyword] != old
	case "maximum", "maxLength", "maxItems", "maxProperties":
		return !had || is[keyword].(float64) < old.(float64)
	case "minimum", "minLength", "minItems", "minProperties":
		return !had || is[keyword].(float64) > old.(float64)
	}
	return !reflect.DeepEqual(old, is[keyword])
}

func rules(validations any) []any {
	list, _ := validations.([]any)
	texts := make([]any, len(list))
	for i, validation := range list {
		texts[i] = validation.(map[string]any)["rule"]
	}
	return texts
}

// within says whether each item of one list is in the other.
func within(part, whole any) bool {
	items, _ := part.([]any)
	all, _ := whole.([]any)
	return !slices.ContainsFunc(items, func(item any) bool { return !slices.Contains(all, item) })
}
