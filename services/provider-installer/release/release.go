// Package release reads a provider's release: its two files, its version and its contract.
package release

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/shared/api/providers"
)

// MaxBytes caps each file of a release: as downloaded, unpacked, and with its variables filled in.
const MaxBytes = 16 << 20

// MetadataFile is the name of the file that maps versions to contracts.
const MetadataFile = "metadata.yaml"

// ErrTooLarge is returned for a file above [MaxBytes].
var ErrTooLarge = problem.Stalled(providers.ReasonFetch, "larger than the limit of %d MiB", MaxBytes>>20)

// Release is one version of a provider.
type Release struct {
	Version    string
	Metadata   []byte
	Components []byte
}

// Digest identifies the components file.
func (r *Release) Digest() string { return fmt.Sprintf("sha256:%x", sha256.Sum256(r.Components)) }

// Read reads one file, up to the limit.
func Read(file io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if len(content) > MaxBytes {
		return nil, ErrTooLarge
	}
	return content, err
}

// Text decodes a file that an editor may have saved with a byte order mark.
func Text(file []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return string(text), err
}

// ParseVersion reads a full semantic version, with or without its v.
func ParseVersion(version string) (semver.Version, error) {
	parsed, err := semver.Parse(strings.TrimPrefix(version, "v"))
	if err != nil {
		return parsed, problem.Stalled(providers.ReasonVersionFormat, "%q is not a full semantic version, such as v1.12.0", version)
	}
	return parsed, nil
}

// IsVersion says whether ParseVersion accepts the text.
func IsVersion(text string) bool {
	_, err := ParseVersion(text)
	return err == nil
}

// Compare orders two versions. Text that is no version is the lowest.
func Compare(a, b string) int {
	first, _ := ParseVersion(a)
	second, _ := ParseVersion(b)
	return first.Compare(second)
}

// Newest drops what is no version, and sorts the rest newest first, with pre-releases after all others.
func Newest(tags []string) []string {
	versions := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !IsVersion(tag) })
	preRelease := func(version string) int {
		parsed, _ := ParseVersion(version)
		return min(len(parsed.Pre), 1)
	}
	slices.SortStableFunc(versions, func(a, b string) int {
		if order := preRelease(a) - preRelease(b); order != 0 {
			return order
		}
		return Compare(b, a)
	})
	return versions
}

// Metadata is the content of metadata.yaml.
type Metadata struct {
	ReleaseSeries []struct {
		Major    uint64 `json:"major"`
		Minor    uint64 `json:"minor"`
		Contract string `json:"contract"`
	} `json:"releaseSeries"`
}

// ParseMetadata reads metadata.yaml.
func ParseMetadata(file []byte) (Metadata, error) {
	var metadata Metadata
	if err := yaml.Unmarshal(file, &metadata); err != nil {
		return metadata, problem.Stalled(providers.ReasonFetch, "the release's metadata is malformed: %w", err)
	}
	return metadata, nil
}

// ContractOf returns the contract of a version, or nothing if its series is not listed.
func (m Metadata) ContractOf(version string) string {
	parsed, _ := ParseVersion(version)
	for _, series := range m.ReleaseSeries {
		if series.Major == parsed.Major && series.Minor == parsed.Minor {
			return series.Contract
		}
	}
	return ""
}

// Contract returns the release's contract, if it is one that can be installed.
func (r *Release) Contract() (string, error) {
	metadata, err := ParseMetadata(r.Metadata)
	if err != nil {
		return "", err
	}
	switch contract := metadata.ContractOf(r.Version); {
	case contract == "":
		return "", problem.Stalled(providers.ReasonIncompatible, "releaseSeries in the metadata has no entry for %s", r.Version)
	case !Compatible("", contract):
		return "", problem.Stalled(providers.ReasonIncompatible, "%s has contract %s, and only v1beta1 and v1beta2 are supported", r.Version, contract)
	default:
		return contract, nil
	}
}

// Compatible says whether a provider works with a core, given their contracts. No core stands for any.
func Compatible(core, provider string) bool {
	return provider == "v1beta1" || provider == "v1beta2" && core != "v1beta1"
}
