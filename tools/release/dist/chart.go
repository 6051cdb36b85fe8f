package dist

import (
	"fmt"
	"path"

	"sigs.k8s.io/yaml"

	"shoal.dev/tools/release/archive"
	"shoal.dev/tools/workspace"
)

// Chart returns the path and content of a chart's package, with its dependencies inside.
// Unlike `helm package`, it writes nothing to the source tree and gives the same bytes each time.
func (r *Release) Chart(chart workspace.Chart) (archive.Files, error) {
	files, err := r.chartFiles(chart)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", chart.Name, err)
	}
	data, err := files.TarGz()
	return archive.Files{r.ChartPath(chart.Name): {Data: data}}, err
}

// ChartPath is where a chart's package is, among the release's files.
func (r *Release) ChartPath(name string) string {
	return fmt.Sprintf("charts/%s-%s.tgz", name, r.version)
}

// chartFiles returns the chart in a folder of its name.
func (r *Release) chartFiles(chart workspace.Chart) (archive.Files, error) {
	files, err := archive.ReadDir(chart.Dir)
	if err != nil {
		return nil, err
	}
	for name := range files {
		if name == "Chart.lock" || path.Dir(name) == "charts" { // What `helm dependency build` left may be out of date.
			delete(files, name)
		}
	}
	files = r.stamp(files)

	var dependencies []workspace.Dependency
	for _, dependency := range chart.Dependencies {
		included, found := r.workspace.Chart(dependency.Name)
		if !found {
			return nil, fmt.Errorf("its dependency %s is not in charts/", dependency.Name)
		}
		includedFiles, err := r.chartFiles(included)
		if err != nil {
			return nil, err
		}
		files.Add("charts", includedFiles)
		dependency.Version, dependency.Repository = r.version, ""
		dependencies = append(dependencies, dependency)
	}

	var metadata map[string]any
	if err := yaml.Unmarshal(files["Chart.yaml"].Data, &metadata); err != nil {
		return nil, err
	}
	metadata["version"], metadata["appVersion"], metadata["dependencies"] = r.version, r.version, dependencies
	data, err := yaml.Marshal(metadata)
	files["Chart.yaml"] = archive.File{Data: data}

	packaged := archive.Files{}
	packaged.Add(chart.Name, files)
	return packaged, err
}
