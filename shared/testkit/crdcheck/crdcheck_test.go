package crdcheck

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestNarrowings(t *testing.T) {
	withField := func(field string) (definition Definition) {
		text := "spec: {versions: [{name: v1, served: true, schema: {openAPIV3Schema: {properties: {a: " + field + "}}}}]}"
		require.NoError(t, yaml.Unmarshal([]byte(text), &definition))
		return definition
	}
	for _, c := range []struct{ name, was, is, want string }{
		{"added field", "{properties: {b: {}}}", "{properties: {b: {}, c: {maxLength: 1}}}", ""},
		{"wider enum", "{enum: [p]}", "{enum: [p, q]}", ""},
		{"higher limit", "{maxLength: 1}", "{maxLength: 2}", ""},
		{"required with a default", "{properties: {b: {}}}", "{required: [b], properties: {b: {default: 1}}}", ""},
		{"dropped field", "{items: {properties: {b: {}}}}", "{items: {}}", "v1.a[].b: is missing"},
		{"other type", "{type: string}", "{type: integer}", "v1.a: type is integer, and was string"},
		{"narrower enum", "{enum: [p, q]}", "{enum: [p]}", "v1.a: enum is [p], and was [p q]"},
		{"newly required", "{}", "{required: [b]}", "v1.a: required is [b], and was <nil>"},
		{"new rule", "{}", "{x-kubernetes-validations: [{rule: r}]}", "v1.a: x-kubernetes-validations is [map[rule:r]], and was <nil>"},
		{"no duplicates", "{}", "{x-kubernetes-list-type: set}", "v1.a: x-kubernetes-list-type is set, and was <nil>"},
		{"no null", "{nullable: true}", "{}", "v1.a: nullable is no longer set"},
	} {
		t.Run(c.name, func(t *testing.T) {
			found := Narrowings(withField(c.was), withField(c.is))
			if c.want == "" {
				assert.Empty(t, found)
			} else {
				assert.Equal(t, []string{c.want}, found)
			}
		})
	}
}
