package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
)

const (
	artifactType = "application/vnd.shoal.provider.v1"
	maxTags      = 10_000
	maxTagPages  = 100
)

// Registry is a repository of OCI artifacts, each of which holds files as raw layers.
type Registry struct {
	repository *remote.Repository
	kind       providers.Type
	name       string
}

// OCI returns the source at an OCI reference, which http:// in front makes a plain-text one. It makes no request.
func (n *Network) OCI(reference string, kind providers.Type, name string, access Access) (*Registry, error) {
	reference, plain := strings.CutPrefix(strings.TrimSpace(reference), "http://")
	repository, err := remote.NewRepository(strings.TrimPrefix(strings.TrimPrefix(reference, "oci://"), "https://"))
	if err != nil {
		return nil, badAddress("the OCI reference must be registry/repository, with an optional :tag or @digest: %w", err)
	}
	client, err := n.client(access)
	if err != nil {
		return nil, err
	}
	login, err := access.login(repository.Reference.Host())
	if err != nil {
		return nil, err
	}
	repository.PlainHTTP = plain
	repository.Client = &auth.Client{Client: client, Cache: auth.NewCache(), Credential: auth.StaticCredential(repository.Reference.Host(), login)}
	return &Registry{repository, kind, name}, nil
}

func (a Access) login(host string) (auth.Credential, error) {
	login := auth.Credential{Username: a.get(OCIUsernameKey), Password: a.get(OCIPasswordKey), AccessToken: a.get(OCIAccessKey), RefreshToken: a.get(OCIRefreshKey)}
	for _, config := range a.DockerConfigs {
		if login != auth.EmptyCredential {
			break
		}
		store, err := credentials.NewMemoryStoreFromDockerConfig(config)
		if err == nil {
			login, err = credentials.Credential(store)(context.Background(), host)
		}
		if err != nil {
			// The library's message may quote the file.
			return login, badAddress("a pull secret does not hold a valid .dockerconfigjson")
		}
	}
	return login, nil
}

// Versions implements [Source].
func (r *Registry) Versions(ctx context.Context) (versions []string, pinned bool, err error) {
	pages := 0
	note := func(tags []string) error {
		for _, tag := range tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		if pages++; len(versions) > maxTags || pages > maxTagPages {
			return problem.Stalled(providers.ReasonFetch, "the repository has over %d tags, or over %d pages of them: set spec.version", maxTags, maxTagPages)
		}
		return nil
	}
	if reference := r.repository.Reference.Reference; reference != "" {
		err = note([]string{reference})
		return versions, true, err
	}
	err = r.explain(r.repository.Tags(ctx, "", note))
	return versions, false, err
}

// Download implements [Source].
func (r *Registry) Download(ctx context.Context, version string) (*release.Release, error) {
	reference := r.repository.Reference.Reference
	if reference == "" {
		reference = release.Tag(version)
	}
	var manifest ocispec.Manifest
	_, body, err := oras.FetchBytes(ctx, r.repository, reference, oras.DefaultFetchBytesOptions)
	if err == nil {
		err = json.Unmarshal(body, &manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("read the manifest of %s: %w", reference, r.explain(err))
	}
	layers := map[string]ocispec.Descriptor{}
	for _, layer := range manifest.Layers {
		if layer.Size > 0 {
			layers[layer.Annotations[ocispec.AnnotationTitle]] = layer
		}
	}
	pick := func(file string) string {
		var titles []string
		for _, prefix := range []string{"-" + r.name + "-" + version + "-", "-"} {
			for _, word := range r.kind.Words() {
				titles = append(titles, word+prefix+file)
			}
		}
		for _, title := range titles {
			if _, found := layers[title]; found {
				return title
			}
		}
		return file
	}
	return downloadBoth(version, pick(release.MetadataFile), pick("components.yaml"), func(title string) ([]byte, error) {
		layer, found := layers[title]
		if !found {
			return nil, fmt.Errorf("%w among the artifact's files %q", ErrNotFound, slices.Sorted(maps.Keys(layers)))
		} else if layer.Size > release.MaxBytes {
			return nil, release.ErrTooLarge
		}
		body, err := content.FetchAll(ctx, r.repository.Blobs(), layer)
		return body, r.explain(err)
	})
}

// Publish pushes files, given by name, as one artifact under the reference's tag, and returns its digest.
func (r *Registry) Publish(ctx context.Context, files map[string][]byte) (string, error) {
	if r.repository.Reference.ValidateReferenceAsTag() != nil {
		return "", errors.New("the reference needs a tag, such as :v1.0.0")
	}
	// A fixed date gives equal files an equal digest.
	options := oras.PackManifestOptions{ManifestAnnotations: map[string]string{ocispec.AnnotationCreated: "1970-01-01T00:00:00Z"}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		layer, err := oras.PushBytes(ctx, r.repository, "application/yaml", files[name])
		if err != nil {
			return "", fmt.Errorf("push %s: %w", name, err)
		}
		layer.Annotations = map[string]string{ocispec.AnnotationTitle: name}
		options.Layers = append(options.Layers, layer)
	}
	manifest, err := oras.PackManifest(ctx, r.repository, oras.PackManifestVersion1_1, artifactType, options)
	if err != nil {
		return "", err
	}
	return manifest.Digest.String(), r.repository.Tag(ctx, manifest, r.repository.Reference.Reference)
}

// explain words the library's errors as those of the other sources.
func (r *Registry) explain(err error) error {
	host := r.repository.Reference.Host()
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return refusal(host, answer.StatusCode)
	}
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return refusal(host, http.StatusNotFound)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return refusal(host, http.StatusUnauthorized)
	}
	return withoutURL(err)
}
