package host

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"
)

const scratchPrefix = ".shoal-"

// Access is a file's type, permissions and owner.
type Access struct {
	Mode     fs.FileMode
	UID, GID int
}

// Own is the access of a file that the agent makes.
func Own(mode fs.FileMode) Access { return Access{mode, os.Getuid(), os.Getgid()} }

func AccessOf(info fs.FileInfo) Access {
	stat := info.Sys().(*syscall.Stat_t)
	return Access{info.Mode(), int(stat.Uid), int(stat.Gid)}
}

// Scratch names a hidden file from which a rename can replace name. It lies outside
// drop-in folders, because CRI-O reads every file in one and k0s restarts on any.
func Scratch(name, purpose string) string {
	dir := path.Dir(name)
	if before, _, found := strings.Cut(name, ".d/"); found {
		dir = path.Dir(before)
	}
	return fmt.Sprintf("%s/%s%s-%.6x", dir, scratchPrefix, purpose, sha256.Sum256([]byte(name)))
}

// Unfinished names what a write of name leaves behind when the agent is killed.
func Unfinished(name string) string { return Scratch(name, "new") }

// WriteFile replaces the file that name leads to, atomically. An existing file keeps its access.
func (r *Root) WriteFile(name string, data []byte, mode fs.FileMode) error {
	name, access := r.Resolve(name), Own(mode)
	if info, err := r.Stat(name); err == nil {
		access = AccessOf(info)
	}
	return r.Put(name, bytes.NewReader(data), access)
}

// Put atomically and durably replaces name itself. The content of a link is its target.
func (r *Root) Put(name string, content io.Reader, access Access) error {
	name = r.ResolveParent(name)
	temporary := Unfinished(name)
	err := r.Create(temporary, content, access)
	if err == nil {
		err = r.Rename(temporary, name)
	}
	if err != nil {
		_ = r.Remove(temporary)
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

// Create is Put for a name that nothing reads yet.
func (r *Root) Create(name string, content io.Reader, access Access) error {
	if err := r.Remove(name); err != nil {
		return err
	}
	if access.Mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(content)
		return cmp.Or(err, r.dir.Symlink(string(target), r.entry(name)))
	}
	file, err := r.dir.OpenFile(r.entry(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Chown(access.UID, access.GID), file.Chmod(access.Mode), file.Sync(), file.Close())
}

func (r *Root) Rename(from, to string) error {
	if err := r.dir.Rename(r.entry(from), r.entry(to)); err != nil {
		return err
	}
	return r.syncParent(to)
}

// Remove removes a file, a link or an empty folder, if it exists.
func (r *Root) Remove(name string) error { return r.remove(name, r.dir.Remove) }

func (r *Root) RemoveAll(name string) error { return r.remove(name, r.dir.RemoveAll) }

func (r *Root) remove(name string, remove func(string) error) error {
	if _, err := r.Lstat(name); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err := remove(r.entry(name)); err != nil {
		return err
	}
	return r.syncParent(name)
}

func (r *Root) MkdirAll(name string, mode fs.FileMode) error {
	if name = r.Resolve(name); r.Exists(name) {
		return nil
	}
	if err := r.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if err := r.dir.Mkdir(relative(name), mode.Perm()); err != nil {
		return err
	}
	return r.syncParent(name)
}

// Touch sets a file's time to now, which takes no space.
func (r *Root) Touch(name string) error {
	return r.dir.Chtimes(r.target(name), time.Time{}, time.Now())
}

func (r *Root) syncParent(name string) error {
	dir, err := r.Open(path.Dir(name))
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}
