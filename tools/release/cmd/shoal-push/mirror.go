package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// mirror copies an image to where the charts look for it under global.imageMirror: its own path, on the mirror's host.
func mirror(ctx context.Context, image, registry string, options ...name.Option) (string, error) {
	source, err := name.ParseReference(image, name.StrictValidation)
	if err != nil {
		return "", err
	}
	_, path, _ := strings.Cut(image, "/")
	// An image that is pinned by both tag and digest keeps its tag, or the mirror might collect it as garbage.
	if tagged, _, _ := strings.Cut(path, "@"); strings.Contains(tagged, ":") {
		path = tagged
	}
	target, err := name.ParseReference(strings.TrimSuffix(registry, "/")+"/"+path, append(options, name.StrictValidation)...)
	if err != nil {
		return "", err
	}
	access := []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
	found, err := remote.Get(source, access...)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", image, err)
	}
	return target.String(), remote.Push(target, found, access...)
}
