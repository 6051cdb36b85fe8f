package render

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
)

// change patches an object, which it gets in JSON too.
type change func(object *unstructured.Unstructured, encoded []byte) ([]byte, error)

func (o *Output) patch(input Input) error {
	spec, _ := input.Provider.Parts()
	for i, text := range spec.ManifestPatches {
		field := fmt.Sprintf("spec.manifestPatches[%d]", i)
		var header unstructured.Unstructured
		body, err := onlyDocument(text)
		if err == nil {
			err = json.Unmarshal(body, &header.Object)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
		target := providers.PatchTarget{Kind: header.GetKind(), Name: header.GetName(), Namespace: header.GetNamespace()}
		if target.Kind == "" {
			o.warn("%s matches no object, as it has no kind", field)
		} else if err := o.patchMatching(field, providers.Patch{Patch: text, Target: &target}, header.GetAPIVersion()); err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
	}
	for i, patch := range spec.Patches {
		field := fmt.Sprintf("spec.patches[%d]", i)
		if err := o.patchMatching(field, patch, ""); err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
	}
	return nil
}

func (o *Output) patchMatching(field string, patch providers.Patch, apiVersion string) error {
	var target providers.PatchTarget
	if patch.Target != nil {
		target = *patch.Target
	}
	selector, err := labels.Parse(target.LabelSelector)
	if err != nil {
		return fmt.Errorf("target.labelSelector: %w", err)
	}
	apply, err := compile(patch)
	if err != nil {
		return err
	}
	is := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	matched := false
	for _, object := range o.Objects {
		kind := object.GroupVersionKind()
		if is(apiVersion, object.GetAPIVersion()) && is(target.Group, kind.Group) && is(target.Version, kind.Version) && is(target.Kind, kind.Kind) &&
			is(target.Name, object.GetName()) && is(target.Namespace, object.GetNamespace()) && selector.Matches(labels.Set(object.GetLabels())) {
			matched = true
			if err := edit(object, apply); err != nil {
				return fmt.Errorf("on %s: %w", describe(object), err)
			}
		}
	}
	if !matched {
		o.warn("%s matches no object", field)
	}
	return nil
}

// onlyDocument returns a patch as JSON. The YAML library alone would pass over all but the first document.
func onlyDocument(text string) ([]byte, error) {
	const empty = "null"
	body := []byte(empty)
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		next, err := reader.Read()
		if err == nil {
			next, err = yaml.YAMLToJSON(next)
		}
		switch {
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, err
		case string(next) == empty:
		case string(body) != empty:
			return nil, errors.New("it holds several YAML documents; give each an entry of its own")
		default:
			body = next
		}
	}
}

func compile(patch providers.Patch) (change, error) {
	body, err := onlyDocument(patch.Patch)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(body, []byte("{")) && patch.Strategic:
		return func(object *unstructured.Unstructured, encoded []byte) ([]byte, error) {
			typed, err := scheme.Scheme.New(object.GroupVersionKind())
			if err != nil {
				return nil, errors.New("strategic works only for Kubernetes' own kinds")
			}
			return strategicpatch.StrategicMergePatch(encoded, body, typed)
		}, nil
	case bytes.HasPrefix(body, []byte("{")):
		return mergePatch(body), nil
	case patch.Strategic:
		return nil, errors.New("a strategic patch must be a map")
	case !bytes.HasPrefix(body, []byte("[")):
		return nil, errors.New("a patch must be a map or a list of operations")
	}
	operations, err := jsonpatch.DecodePatch(body)
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = release.MaxBytes
	return func(_ *unstructured.Unstructured, encoded []byte) ([]byte, error) {
		return operations.ApplyWithOptions(encoded, options)
	}, err
}

func mergePatch(body []byte) change {
	return func(_ *unstructured.Unstructured, encoded []byte) ([]byte, error) {
		return jsonpatch.MergePatch(encoded, body)
	}
}

func edit(object *unstructured.Unstructured, apply change) error {
	var edited unstructured.Unstructured
	encoded, err := json.Marshal(object.Object)
	if err == nil {
		encoded, err = apply(object, encoded)
	}
	if err == nil {
		err = json.Unmarshal(encoded, &edited.Object)
	}
	if err != nil {
		return err
	}
	if KindOf(&edited) != KindOf(object) {
		return errors.New("the patch would change its kind; narrow the target")
	}
	dropNulls(edited.Object)
	object.Object = edited.Object
	return checkIdentity(object)
}
