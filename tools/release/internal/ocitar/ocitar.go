// Package ocitar stores a multi-platform image as one file in the OCI image layout, and pushes such files.
package ocitar

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"shoal.dev/tools/release/archive"
)

// nameAnnotation is where containerd and Docker look for an archive's image name.
const nameAnnotation = "io.containerd.image.name"

// Encode returns the file for an image and its name.
func Encode(tag name.Tag, index v1.ImageIndex) ([]byte, error) {
	dir, err := os.MkdirTemp("", "shoal-image")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	err = folder.AppendIndex(index, layout.WithAnnotations(map[string]string{
		nameAnnotation:                      tag.String(),
		"org.opencontainers.image.ref.name": tag.TagStr(),
	}))
	if err != nil {
		return nil, err
	}
	files, err := archive.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = files.Tar(&out)
	return out.Bytes(), err
}

// Push puts a file's image in a registry, with Docker's credentials, and returns its name there with the digest.
func Push(ctx context.Context, file, registry string, options ...name.Option) (string, error) {
	dir, err := os.MkdirTemp("", "shoal-image")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)

	stored, index, err := open(file, dir)
	if err != nil {
		return "", fmt.Errorf("%s is not an image of a Shoal release: %w", file, err)
	}
	tag, err := Tag(registry, path.Base(stored.Annotations[nameAnnotation]), options...)
	if err != nil {
		return "", err
	}
	err = remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	return tag.String() + "@" + stored.Digest.String(), err
}

// Tag places a name:tag under a registry. The registry must name a host, so that nothing goes to Docker Hub by a slip.
func Tag(registry, image string, options ...name.Option) (name.Tag, error) {
	tag, err := name.NewTag(strings.TrimSuffix(registry, "/")+"/"+image, append(options, name.StrictValidation)...)
	if err != nil || strings.Contains(registry, "://") {
		return name.Tag{}, fmt.Errorf("can't name %s in registry %q: give a host and a lower-case path, such as registry.example.com/shoal", image, registry)
	}
	return tag, nil
}

// open unpacks the file into dir, which the index then reads from.
func open(file, dir string) (*v1.Descriptor, v1.ImageIndex, error) {
	if err := unpack(file, dir); err != nil {
		return nil, nil, err
	}
	top, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, nil, err
	}
	manifest, err := top.IndexManifest()
	if err != nil {
		return nil, nil, err
	}
	if len(manifest.Manifests) != 1 {
		return nil, nil, fmt.Errorf("it holds %d images", len(manifest.Manifests))
	}
	index, err := top.ImageIndex(manifest.Manifests[0].Digest)
	return &manifest.Manifests[0], index, err
}

func unpack(file, dir string) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	defer in.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	for reader := tar.NewReader(in); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
			return err
		}
		out, err := root.Create(header.Name)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, reader)
		if err := errors.Join(err, out.Close()); err != nil {
			return err
		}
	}
}
