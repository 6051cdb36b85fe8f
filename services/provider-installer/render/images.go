package render

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// ImagesKey is the key of a provider's Secret that may hold image overrides.
const ImagesKey = "images"

// Images holds overrides by "all", by manifest label, or by manifest label/image name. The most specific wins, field by field.
type Images map[string]Image

// Image replaces parts of an image's reference, which is repository/name:tag.
type Image struct {
	Repository string `json:"repository,omitempty"`
	Name       string `json:"name,omitempty"`
	Tag        string `json:"tag,omitempty"`
}

// imageParts splits a reference that starts with a registry's host into repository, name, tag and digest.
var imageParts = regexp.MustCompile(`^((?:[^/]*[.:][^/]*|localhost)(?:/.+)?)/([^/:@]+)(?::([^/@]+))?(@.+)?$`)

func (o *Output) overrideImagesFromSecret(input Input) error {
	input.Images = nil
	if yaml.UnmarshalStrict([]byte(input.Variables[ImagesKey]), &input.Images) != nil {
		return fmt.Errorf("key %s of the Secret must be YAML that maps all or a provider's label to repository, name and tag", ImagesKey)
	}
	return o.overrideImages(input)
}

func (o *Output) overrideImages(input Input) error {
	label := input.Provider.Type().ManifestLabel(input.Provider.GetName())
	for _, object := range o.Objects {
		if len(input.Images) == 0 || !IsWorkload(KindOf(object)) {
			continue
		}
		pod := Maps(object.Object, "spec", "template", "spec")
		if len(pod) != 1 {
			return fmt.Errorf("%s has no pod template", describe(object))
		}
		for _, container := range slices.Concat(Maps(pod[0], "initContainers"), Maps(pod[0], "containers")) {
			parts := imageParts.FindStringSubmatch(fmt.Sprint(container["image"]))
			if parts == nil {
				o.warn("no image override applies to container %v of %s, as its image names no registry", container["name"], describe(object))
				continue
			}
			image := Image{parts[1], parts[2], parts[3]}
			for _, key := range []string{"all", label, label + "/" + parts[2]} {
				override := input.Images[key]
				image = Image{cmp.Or(override.Repository, image.Repository), cmp.Or(override.Name, image.Name), cmp.Or(override.Tag, image.Tag)}
			}
			if parts[4] != "" && image.Tag != parts[3] {
				o.warn("the tag override has no effect on container %v of %s, as its image has a digest", container["name"], describe(object))
			}
			container["image"] = image.reference() + parts[4]
		}
	}
	return nil
}

func (i Image) reference() string {
	reference := strings.TrimSuffix(i.Repository, "/") + "/" + i.Name
	if i.Tag != "" {
		reference += ":" + i.Tag
	}
	return reference
}
