package render

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"shoal.dev/services/provider-installer/release"
)

const maxObjects = 1000

// syntaxError matches the YAML library's messages that are fixed text. Its others quote the input.
var syntaxError = regexp.MustCompile(`yaml: (line \d+: [^\n]*)$`)

type document struct {
	origin string
	text   []byte
}

func (o *Output) parse(input Input) error {
	documents, err := splitDocuments(input)
	if err != nil {
		return err
	}
	objects, failures := make([]*unstructured.Unstructured, len(documents)), make([]error, len(documents))
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, document := range documents {
		group.Go(func() error {
			if objects[i], failures[i] = decode(document.text); failures[i] != nil {
				failures[i] = fmt.Errorf("%s: %w", document.origin, failures[i])
			}
			return failures[i]
		})
	}
	if group.Wait() != nil {
		return cmp.Or(failures...) // The first in the file, not in time.
	}
	o.Objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool { return object == nil })
	return nil
}

// splitDocuments fills in the variables first, as they may stand for any piece of YAML.
func splitDocuments(input Input) (documents []document, err error) {
	filler := variables{values: input.Variables, required: map[string]bool{}}
	for _, file := range []document{{"the components", input.Components}, {"the additional manifests", []byte(input.AdditionalManifests)}} {
		text, err := release.Text(file.text)
		if err == nil {
			text, err = filler.substitute(text)
		}
		reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
		for number := 1; err == nil; number++ {
			var next []byte
			if next, err = reader.Read(); err == nil {
				documents = append(documents, document{fmt.Sprintf("%s, document %d", file.origin, number), next})
			}
			if len(documents) > maxObjects {
				err = fmt.Errorf("over the limit of %d objects", maxObjects)
			}
		}
		if !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("%s: %w", file.origin, err)
		}
	}
	if missing := filler.missing(); len(missing) > 0 {
		return nil, fmt.Errorf("the release needs these variables, as keys of the Secret that spec.configSecret names: %s", strings.Join(missing, ", "))
	}
	return documents, nil
}

// decode returns nothing for an empty document.
func decode(text []byte) (*unstructured.Unstructured, error) {
	encoded, err := yaml.YAMLToJSON(text)
	if err != nil {
		if where := syntaxError.FindStringSubmatch(err.Error()); where != nil {
			return nil, fmt.Errorf("malformed YAML: %s", where[1])
		}
		return nil, errors.New("malformed YAML; a variable's value may need quotes")
	}
	object := &unstructured.Unstructured{}
	if json.Unmarshal(encoded, &object.Object) == nil && object.Object == nil {
		return nil, nil
	}
	dropNulls(object.Object)
	return object, checkIdentity(object)
}

func checkIdentity(object *unstructured.Unstructured) error {
	if object.GroupVersionKind().Version == "" || object.GetKind() == "" || object.GetName() == "" {
		return errors.New("not an object with apiVersion, kind and metadata.name")
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", field); err != nil {
			return fmt.Errorf("%s: each value in metadata.%s must be a string; add quotes", describe(object), field)
		}
	}
	return nil
}

// dropNulls removes what an empty variable leaves behind, which server-side apply would take as a value.
func dropNulls(value any) {
	for _, fields := range Maps(value) {
		for name, field := range fields {
			if field == nil {
				delete(fields, name)
			}
			dropNulls(field)
		}
	}
}
