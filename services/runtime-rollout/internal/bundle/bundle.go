// Package bundle copies a payload's files to a node, and keeps the versions that are still needed.
package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"

	"shoal.dev/services/runtime-rollout/internal/host"
	"shoal.dev/services/runtime-rollout/internal/verdict"
)

const maxFiles = 100_000

var machines = map[string]elf.Machine{
	"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "s390x": elf.EM_S390, "ppc64le": elf.EM_PPC64, "riscv64": elf.EM_RISCV,
}

// Bundle is a folder of the payload's image.
type Bundle struct{ dir *os.Root }

// File is one entry of a bundle.
type File struct {
	name string
	mode fs.FileMode
	size int64
	open func() (io.ReadCloser, error)
}

func faulty(format string, args ...any) error {
	return verdict.Failed("InvalidBundle", format, args...)
}

func Open(dir string) (*Bundle, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, faulty("the payload image has no bundle; check payload.path: %w", err)
	}
	return &Bundle{root}, nil
}

func (b *Bundle) Close() error { return b.dir.Close() }

// CheckProgram proves that a file of the bundle can run on this node.
func (b *Bundle) CheckProgram(name string) error {
	info, err := b.dir.Stat(name)
	if err != nil {
		return faulty("the bundle has no %s: %w", name, err)
	}
	if !info.Mode().IsRegular() || info.Mode()&0o100 == 0 {
		return faulty("%s in the bundle is not an executable file", name)
	}
	file, err := b.dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	magic := make([]byte, 2)
	if _, err := file.ReadAt(magic, 0); err == nil && string(magic) == "#!" {
		return nil
	}
	program, err := elf.NewFile(file)
	if err != nil {
		return faulty("%s in the bundle is neither a script nor a whole ELF program: %w", name, err)
	}
	if wanted, known := machines[runtime.GOARCH]; known && program.Machine != wanted {
		return verdict.Unfit("WrongArchitecture", "%s in the bundle is built for %s, and the node is %s", name, program.Machine, runtime.GOARCH)
	}
	return nil
}

// Missing lists the files of the bundle, and the further texts, that dir lacks or holds damaged.
func (b *Bundle) Missing(root *host.Root, dir string, texts map[string]string) ([]File, error) {
	var missing []File
	count := 0
	err := fs.WalkDir(b.dir.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if count++; err != nil || count > maxFiles {
			return errors.Join(err, faulty("the bundle can't be read, or has more than %d files", maxFiles))
		}
		file, err := b.describe(name, entry)
		if err == nil && !file.isAt(root, path.Join(dir, name)) {
			missing = append(missing, file)
		}
		return err
	})
	for name, text := range texts {
		if file := textFile(name, text, 0o644); !file.isAt(root, path.Join(dir, name)) {
			missing = append(missing, file)
		}
	}
	return missing, err
}

func textFile(name, text string, mode fs.FileMode) File {
	return File{name, mode, int64(len(text)), func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }}
}

// describe drops set-id bits, and others' right to write what root will run.
func (b *Bundle) describe(name string, entry fs.DirEntry) (File, error) {
	info, err := entry.Info()
	if err != nil {
		return File{}, err
	}
	switch entry.Type() {
	case fs.ModeDir:
		return File{name: name, mode: fs.ModeDir | 0o755}, nil
	case fs.ModeSymlink:
		target, err := b.dir.Readlink(name)
		return textFile(name, target, fs.ModeSymlink), err
	case 0:
		return File{name, info.Mode() & 0o755, info.Size(), func() (io.ReadCloser, error) { return b.dir.Open(name) }}, nil
	default:
		return File{}, faulty("%s in the bundle is not a file, a folder or a link", name)
	}
}

func (f File) isAt(root *host.Root, name string) bool {
	info, err := root.Lstat(name)
	switch {
	case err != nil || info.Mode().Type() != f.mode.Type():
		return false
	case f.mode.IsDir():
		return true
	case f.mode&fs.ModeSymlink != 0:
		target, _ := root.Readlink(name)
		return bytes.Equal(digest(f.open()), digest(textFile(name, target, 0).open()))
	default:
		return info.Mode() == f.mode && info.Size() == f.size && bytes.Equal(digest(f.open()), digest(root.Open(name)))
	}
}

// digest is nil for what can't be read.
func digest(content io.ReadCloser, err error) []byte {
	if err != nil {
		return nil
	}
	defer content.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return nil
	}
	return hash.Sum(nil)
}

// Size is the space that files take, in whole blocks.
func Size(files []File) (size int64) {
	const block = 4096
	for _, file := range files {
		size += (file.size/block + 1) * block
	}
	return size
}

// Unpack renames each file into place, so a program that runs keeps its old one.
func Unpack(ctx context.Context, root *host.Root, dir string, files []File) error {
	for _, file := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := file.put(root, path.Join(dir, file.name)); err != nil {
			return err
		}
	}
	return nil
}

func (f File) put(root *host.Root, name string) error {
	if info, err := root.Lstat(name); err == nil && info.IsDir() != f.mode.IsDir() {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	if f.mode.IsDir() {
		return root.MkdirAll(name, f.mode)
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	content, err := f.open()
	if err != nil {
		return err
	}
	defer content.Close()
	return root.Put(name, content, host.Own(f.mode))
}
