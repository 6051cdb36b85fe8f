package dist

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"shoal.dev/tools/release/archive"
	"shoal.dev/tools/release/image"
	"shoal.dev/tools/workspace"
)

// ImageLists returns the list of every image that an air gap needs, and the list of those among them
// that are other projects': the ones that the charts name by default.
func (r *Release) ImageLists() (archive.Files, error) {
	var own, others []string
	for _, recipe := range image.Recipes(r.workspace) {
		own = append(own, fmt.Sprintf("%s/%s:%s", r.registry, recipe.Name, r.version))
	}
	for _, chart := range r.workspace.Charts {
		if !chart.IsService() {
			continue
		}
		var values map[string]any
		if err := workspace.ReadYAML(filepath.Join(chart.Dir, "values.yaml"), &values); err != nil {
			return nil, err
		}
		others = append(others, imagesIn(values, false)...)
	}
	return archive.Files{"images.txt": list(slices.Concat(own, others)), "images-third-party.txt": list(others)}, nil
}

func list(images []string) (file archive.File) {
	slices.Sort(images)
	for _, reference := range slices.Compact(images) {
		file.Data = fmt.Appendln(file.Data, reference)
	}
	return file
}

// imagesIn finds the full references at or below each key that ends in "image" or "images".
func imagesIn(value any, belowImageKey bool) []string {
	var images []string
	switch value := value.(type) {
	case string:
		_, err := name.ParseReference(value, name.StrictValidation)
		if belowImageKey && err == nil && !strings.HasPrefix(value, SourceRegistry+"/") {
			images = append(images, value)
		}
	case []any:
		for _, item := range value {
			images = append(images, imagesIn(item, belowImageKey)...)
		}
	case map[string]any:
		for key, item := range value {
			isImageKey := strings.HasSuffix(strings.TrimSuffix(strings.ToLower(key), "s"), "image")
			images = append(images, imagesIn(item, belowImageKey || isImageKey)...)
		}
	}
	return images
}
