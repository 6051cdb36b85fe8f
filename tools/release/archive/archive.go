// Package archive writes tar files whose bytes depend on nothing but the files' names, modes and content.
package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// File is one regular file.
type File struct {
	Data       []byte
	Executable bool
}

// Files maps slash-separated relative paths to files.
type Files map[string]File

// ReadDir reads a folder and all below it.
func ReadDir(dir string) (Files, error) {
	files, tree := Files{}, os.DirFS(dir)
	return files, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		files[name] = File{Data: data}
		return err
	})
}

// Add copies other's files into a folder of f.
func (f Files) Add(dir string, other Files) {
	for name, file := range other {
		f[path.Join(dir, name)] = file
	}
}

// Tar writes the files, owned by root, in order.
func (f Files) Tar(out io.Writer) error {
	writer := tar.NewWriter(out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		file := f[name]
		header := &tar.Header{Name: name, Size: int64(len(file.Data)), Mode: int64(file.mode()), ModTime: time.Unix(0, 0)}
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		if _, err := writer.Write(file.Data); err != nil {
			return err
		}
	}
	return writer.Close()
}

// TarGz returns the compressed tar.
func (f Files) TarGz() ([]byte, error) {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	err := errors.Join(f.Tar(writer), writer.Close())
	return out.Bytes(), err
}

// Write stores the files in a folder.
func (f Files) Write(dir string) error {
	for name, file := range f {
		target := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(target, file.Data, file.mode()); err != nil {
			return err
		}
	}
	return nil
}

func (f File) mode() fs.FileMode {
	if f.Executable {
		return 0o755
	}
	return 0o644
}
