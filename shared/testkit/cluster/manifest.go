package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/testkit/workspace"
)

var (
	crdKind     = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	crdResource = crdKind.GroupVersion().WithResource("customresourcedefinitions")
)

// Parse reads the objects in YAML text. It skips empty documents, and refuses a key that is given twice.
func Parse(manifest string) (objects []*unstructured.Unstructured, _ error) {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest)))
	for number := 1; ; number++ {
		text, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil {
			text, err = yaml.YAMLToJSONStrict(text)
		}
		if err == nil && string(text) != "null" {
			objects = append(objects, &unstructured.Unstructured{})
			err = objects[len(objects)-1].UnmarshalJSON(text)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
	}
}

// Apply applies the objects in YAML text on the server, which refuses unknown fields, and returns them as stored.
// An object that needs a namespace and has none goes into "default".
func (c *Cluster) Apply(ctx context.Context, manifest string) ([]*unstructured.Unstructured, error) {
	objects, err := Parse(manifest)
	if err != nil {
		return nil, err
	}
	var hasCRD bool
	for i, object := range objects {
		if objects[i], err = c.apply(ctx, object); err != nil {
			return nil, fmt.Errorf("applying %s %s: %w", object.GetKind(), KeyOf(object), err)
		}
		hasCRD = hasCRD || object.GroupVersionKind() == crdKind
	}
	if hasCRD {
		err = c.AwaitCRDs(ctx)
	}
	return objects, err
}

func (c *Cluster) apply(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	mapping, err := c.mapping(object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.ApplyPatchType, body,
		metav1.PatchOptions{FieldManager: "testkit", Force: new(true), FieldValidation: metav1.FieldValidationStrict})
}

// InstallModuleCRDs applies CRD files from a Go module that the working folder's module requires.
// Each pattern is a glob inside the module, and must match a file.
func (c *Cluster) InstallModuleCRDs(ctx context.Context, module string, patterns ...string) error {
	var complaint strings.Builder
	cmd := workspace.Go(ctx, "", "list", "-m", "-f", "{{.Dir}}", module)
	cmd.Stderr = &complaint
	dir, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("finding module %s: %w: %s", module, err, &complaint)
	}
	var documents []string
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), pattern))
		if len(paths) == 0 {
			return errors.Join(fmt.Errorf("no file of module %s matches %s", module, pattern), err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			documents = append(documents, string(text))
		}
	}
	_, err = c.Apply(ctx, strings.Join(documents, "\n---\n"))
	return err
}

// AwaitCRDs returns once every CRD is served, and has the garbage collector learn of new ones.
// Apply and Install call it; a test needs it only for CRDs that a service made.
func (c *Cluster) AwaitCRDs(ctx context.Context) error {
	var count int
	if err := Poll(ctx, func(ctx context.Context) (bool, error) {
		list, err := c.Dynamic.Resource(crdResource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		count = len(list.Items)
		for _, crd := range list.Items {
			if established := Condition(&crd, "Established"); established == nil || established.Status != metav1.ConditionTrue {
				return false, nil
			}
		}
		return true, nil
	}); err != nil {
		return fmt.Errorf("waiting for CRDs to be established: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if count == c.crds {
		return nil
	}
	c.crds = count
	return c.ControlPlane.RestartControllerManager(ctx)
}
