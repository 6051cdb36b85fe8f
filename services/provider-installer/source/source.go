// Package source downloads releases from GitHub, GitLab, HTTPS servers and OCI registries.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
)

// ErrNotFound is returned for a version or a file that the source doesn't have.
var ErrNotFound = problem.Stalled(providers.ReasonFetch, "not found").Unwatched()

// Source is one place that a provider's releases come from.
type Source interface {
	// Versions lists what is on offer. Where the address names a version, that is the only one, and no request is made.
	Versions(ctx context.Context) (versions []string, pinned bool, err error)
	// Download gets a release, and makes no listing.
	Download(ctx context.Context, version string) (*release.Release, error)
}

// Newest returns the newest version that works with a core of the given contract, or with any if there is none.
func Newest(ctx context.Context, source Source, coreContract string) (*release.Release, error) {
	tags, pinned, err := source.Versions(ctx)
	if err != nil {
		return nil, err
	}
	versions := release.Newest(tags)
	newest, err := FirstPublished(ctx, source, versions)
	if err != nil || pinned {
		return newest, err
	}
	metadata, err := release.ParseMetadata(newest.Metadata)
	if err != nil {
		return nil, err
	}
	fitting := slices.DeleteFunc(versions[slices.Index(versions, newest.Version):], func(version string) bool {
		return !release.Compatible(coreContract, metadata.ContractOf(version))
	})
	if len(fitting) == 0 || fitting[0] == newest.Version {
		return newest, nil
	}
	return FirstPublished(ctx, source, fitting)
}

// FirstPublished downloads the first of the versions, passing over a few whose files are not there yet.
func FirstPublished(ctx context.Context, source Source, versions []string) (*release.Release, error) {
	const tried = 5
	var err error = problem.Stalled(providers.ReasonFetch, "the source names no version: set spec.version").Unwatched()
	for _, version := range versions[:min(len(versions), tried)] {
		var found *release.Release
		if found, err = source.Download(ctx, version); !errors.Is(err, ErrNotFound) {
			return found, err
		}
	}
	return nil, err
}

// downloadBoth gets a release's two files at once.
func downloadBoth(version, metadataFile, componentsFile string, get func(file string) ([]byte, error)) (*release.Release, error) {
	downloaded := &release.Release{Version: version}
	var group sync.WaitGroup
	var failures [2]error
	for i, file := range []struct {
		name    string
		content *[]byte
	}{{componentsFile, &downloaded.Components}, {metadataFile, &downloaded.Metadata}} {
		group.Go(func() {
			var err error
			if *file.content, err = get(file.name); err != nil {
				failures[i] = fmt.Errorf("download %s of %s: %w", file.name, version, err)
			}
		})
	}
	group.Wait()
	// A fixed choice keeps the message in status from flapping.
	if err := cmp.Or(failures[:]...); err != nil {
		return nil, err
	}
	return downloaded, nil
}

func badAddress(format string, args ...any) error {
	return problem.Stalled(providers.ReasonFetchConfig, format, args...)
}
