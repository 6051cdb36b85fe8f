package generate

import (
	"maps"
	"math"
	"strings"
)

// The end of controller-gen's pattern for a quantity admits 1e1.5, which doesn't parse, and 1e-999999999.
const (
	anyExponent   = `[eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))`
	smallExponent = `[eE](\+|-)?[0-9][0-9]?`
)

// admitOnlyDecodable narrows a schema to what the Go types can hold. One stored
// object that doesn't decode keeps a controller from listing all the others.
func admitOnlyDecodable(schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, item := range schema {
			admitOnlyDecodable(item)
		}
	case map[string]any:
		if pattern, found := schema["pattern"].(string); found {
			schema["pattern"] = strings.Replace(pattern, anyExponent, smallExponent, 1)
		}
		if schema["format"] == "int32" {
			// The API server doesn't check this format.
			bounded := map[string]any{"minimum": math.MinInt32, "maximum": math.MaxInt32}
			maps.Copy(bounded, schema)
			maps.Copy(schema, bounded)
		}
		for _, below := range schema {
			admitOnlyDecodable(below)
		}
	}
}
