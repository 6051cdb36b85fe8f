package generate

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"shoal.dev/tools/workspace"
)

const openShiftModule = "github.com/openshift/api"

// controller-gen's pattern for a quantity admits 1e1.5, which can't be decoded, and 1e-999999999, which takes
// for ever to. One such object would keep a controller from listing all the others.
const (
	anyExponent   = `[eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))`
	smallExponent = `[eE](\+|-)?[0-9][0-9]?`
)

// crd keeps the spec as it was written, so that no field is lost on the way into a template.
type crd struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string            `json:"name"`
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec map[string]any `json:"spec"`
}

// source is one place that CRDs come from.
type source struct {
	annotation string
	origin     string
	condition  string
	find       func(name string) (crd, error)
}

func crdTemplates(ctx context.Context, w *workspace.Workspace, charts []workspace.Chart, ownFiles map[string]string) (files, error) {
	sources := []source{{
		annotation: workspace.CRDsAnnotation,
		origin:     apiModule,
		condition:  ".Values.crds.install",
		find: func(name string) (definition crd, err error) {
			if ownFiles[name] == "" {
				return crd{}, fmt.Errorf("no type in %s has this <plural>.<group>", apiModule)
			}
			err = workspace.ReadYAML(ownFiles[name], &definition)
			return definition, err
		},
	}, {
		annotation: workspace.OpenShiftCRDsAnnotation,
		origin:     openShiftModule + " (Apache-2.0)",
		condition:  `and .Values.crds.install (not (.Capabilities.APIVersions.Has "config.openshift.io/v1/ClusterVersion"))`,
		find: func(name string) (crd, error) {
			dir, err := openShiftDir(ctx, w)
			if err != nil {
				return crd{}, err
			}
			return openShiftCRD(dir, name)
		},
	}}

	wanted := files{}
	for _, chart := range charts {
		dir := filepath.Join(chart.Dir, "templates", "crds")
		old, _ := os.ReadDir(dir) // A chart with no CRDs has no such folder.
		for _, entry := range old {
			wanted[filepath.Join(dir, entry.Name())] = nil
		}
		for _, source := range sources {
			for _, name := range chart.List(source.annotation) {
				definition, err := source.find(name)
				if err == nil {
					wanted[filepath.Join(dir, name+".yaml")], err = source.template(definition)
				}
				if err != nil {
					return nil, fmt.Errorf("chart %s, annotation %s: %s: %w", chart.Name, source.annotation, name, err)
				}
			}
		}
	}
	return wanted, nil
}

// ownCRDFiles maps the names of CRDs to controller-gen's files, which it calls <group>_<plural>.yaml.
func ownCRDFiles(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	found := map[string]string{}
	for _, entry := range entries {
		group, plural, _ := strings.Cut(strings.TrimSuffix(entry.Name(), ".yaml"), "_")
		found[plural+"."+group] = filepath.Join(dir, entry.Name())
	}
	return found, err
}

func openShiftDir(ctx context.Context, w *workspace.Workspace) (string, error) {
	out, err := workspace.Command{Dir: w.Root}.Run(ctx, "go", "mod", "download", "-json", openShiftModule)
	if err != nil {
		return "", err
	}
	var module struct{ Dir string }
	err = yaml.Unmarshal(out, &module)
	return module.Dir, err
}

// openShiftCRD picks the variant that a self-managed cluster with the default feature set has.
func openShiftCRD(dir, name string) (crd, error) {
	plural, _, _ := strings.Cut(name, ".")
	candidates, err := fs.Glob(os.DirFS(dir), "*/*/zz_generated.crd-manifests/*"+plural+"*.yaml")
	if err != nil {
		return crd{}, err
	}
	for _, file := range candidates {
		var definition crd
		if err := workspace.ReadYAML(filepath.Join(dir, file), &definition); err != nil {
			return crd{}, err
		}
		annotations := definition.Metadata.Annotations
		sets := annotations["release.openshift.io/feature-set"]
		isDefault := sets == "" || slices.Contains(strings.Split(sets, ","), "Default")
		if definition.Metadata.Name == name && isDefault && !strings.Contains(file, "-Hypershift") {
			return definition, nil
		}
	}
	return crd{}, fmt.Errorf("%s has no such CRD in its default feature set", openShiftModule)
}

func (s source) template(definition crd) ([]byte, error) {
	annotations := map[string]string{
		"helm.sh/resource-policy":         "keep",
		"argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
	}
	maps.Copy(annotations, definition.Metadata.Annotations)
	// These speak to OpenShift's release tooling, or would change every CRD with each update of the generator.
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return strings.Contains(key, "release.openshift.io/") || strings.HasPrefix(key, "controller-gen.")
	})
	definition.Metadata.Annotations = annotations

	body, err := yaml.Marshal(definition)
	if err != nil {
		return nil, err
	}
	body = bytes.ReplaceAll(body, []byte(anyExponent), []byte(smallExponent))
	body = bytes.ReplaceAll(body, []byte("{{"), []byte("{{`{{`}}"))
	return fmt.Appendf(nil, "{{- /* Code generated by `make generate` from %s. DO NOT EDIT. */ -}}\n{{- if %s }}\n%s{{- end }}\n",
		s.origin, s.condition, body), nil
}
