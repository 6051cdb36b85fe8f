package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"
)

// Umbrella is the chart that installs all the others.
const Umbrella = "shoal"

// The annotations with which a Chart.yaml speaks to the tools.
const (
	// CRDsAnnotation lists the chart's CRDs that are generated from shared/api.
	CRDsAnnotation = "shoal.dev/crds"
	// OpenShiftCRDsAnnotation lists the chart's CRDs that come from github.com/openshift/api.
	OpenShiftCRDsAnnotation = "shoal.dev/openshift-crds"
	// DefaultAnnotation is "true" on the charts that the umbrella installs unless told otherwise.
	DefaultAnnotation = "shoal.dev/enabled-by-default"
	// StandaloneAnnotation is "true" on a chart that runs no service: it stays out of the umbrella, and has only its own values.
	StandaloneAnnotation = "shoal.dev/standalone"
)

// Chart is what the tools need of a Chart.yaml.
type Chart struct {
	Dir          string            `json:"-"`
	Name         string            `json:"name"`
	Description  string            `json:"description"`
	Type         string            `json:"type"`
	Version      string            `json:"version"`
	Annotations  map[string]string `json:"annotations"`
	Dependencies []Dependency      `json:"dependencies"`
}

// Dependency is a chart that another one includes.
type Dependency struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	Repository string `json:"repository,omitempty"`
	Condition  string `json:"condition,omitempty"`
}

func readCharts(dir string) ([]Chart, error) {
	files, err := fs.Glob(os.DirFS(dir), "*/Chart.yaml")
	if err != nil {
		return nil, err
	}
	charts := make([]Chart, len(files))
	for i, file := range files {
		charts[i].Dir = filepath.Join(dir, path.Dir(file))
		if err := ReadYAML(filepath.Join(dir, file), &charts[i]); err != nil {
			return nil, err
		}
	}
	return charts, nil
}

// Chart finds a chart by name.
func (w *Workspace) Chart(name string) (Chart, bool) {
	for _, chart := range w.Charts {
		if chart.Name == name {
			return chart, true
		}
	}
	return Chart{}, false
}

// Installable is false for a library chart.
func (c Chart) Installable() bool { return c.Type != "library" }

// IsService says whether the chart installs one service.
func (c Chart) IsService() bool {
	return c.Installable() && c.Name != Umbrella && c.Annotations[StandaloneAnnotation] != "true"
}

// List splits an annotation at commas and white space.
func (c Chart) List(annotation string) []string {
	return strings.FieldsFunc(c.Annotations[annotation], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// ReadYAML decodes a file.
func ReadYAML(file string, into any) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}
