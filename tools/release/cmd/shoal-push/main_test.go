package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/tools/release/internal/ocitar"
)

func startRegistry(t *testing.T) string {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func twoPlatforms(t *testing.T) (v1.ImageIndex, string) {
	index, err := random.Index(100, 1, 2)
	require.NoError(t, err)
	digest, err := index.Digest()
	require.NoError(t, err)
	return index, digest.String()
}

func tag(t *testing.T, text string) name.Tag {
	parsed, err := name.NewTag(text)
	require.NoError(t, err)
	return parsed
}

func pushFile(t *testing.T, host, file string, content []byte) error {
	file = filepath.Join(t.TempDir(), file)
	require.NoError(t, os.WriteFile(file, content, 0o600))
	return push(t.Context(), io.Discard, host, []string{file}, nil)
}

func assertServed(t *testing.T, reference, digest string) {
	index, err := remote.Index(tag(t, reference))
	require.NoError(t, err)
	assert.NoError(t, validate.Index(index))
	served, err := index.Digest()
	require.NoError(t, err)
	assert.Equal(t, digest, served.String())
}

func TestPushesAFileToAnyRegistry(t *testing.T) {
	host := startRegistry(t)
	index, digest := twoPlatforms(t)
	content, err := ocitar.Encode(tag(t, "registry.example.com/built/nova:1.2.3"), index)
	require.NoError(t, err)

	require.NoError(t, pushFile(t, host+"/mine/", "renamed.tar", content))
	assertServed(t, host+"/mine/nova:1.2.3", digest)

	assert.ErrorContains(t, pushFile(t, host, "cut.tar", content[:700]), "cut.tar is not an image of a Shoal release")
}

func TestMirrorsAListUnderTheSamePaths(t *testing.T) {
	source, target := startRegistry(t), startRegistry(t)
	index, digest := twoPlatforms(t)
	require.NoError(t, remote.WriteIndex(tag(t, source+"/kata/deploy:3"), index))

	list := source + "/kata/deploy:3\r\n\r\n" + source + "/kata/deploy:pinned@" + digest + "\n"
	require.NoError(t, pushFile(t, target+"/mirror", "images.txt", []byte(list)))
	assertServed(t, target+"/mirror/kata/deploy:3", digest)
	assertServed(t, target+"/mirror/kata/deploy:pinned", digest)
}
