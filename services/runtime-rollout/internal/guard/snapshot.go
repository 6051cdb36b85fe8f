package guard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"shoal.dev/services/runtime-rollout/internal/host"
)

const (
	maxSnapshotFiles = 1000
	maxSnapshotBytes = 8 << 20
)

// file is a file, a folder, or a link whose Data is its target.
type file struct {
	host.Access
	Data []byte
}

// snapshot is what some patterns matched, folders with all that is in them.
type snapshot struct {
	Patterns []string
	Files    map[string]file
}

// takeSnapshot also takes in the files that matching links lead to.
func takeSnapshot(root *host.Root, patterns []string) (snapshot, error) {
	s := snapshot{}
	for _, pattern := range patterns {
		s.Patterns = append(s.Patterns, root.ResolveParent(pattern), root.Resolve(pattern))
	}
	s.Patterns = slices.Compact(slices.Sorted(slices.Values(s.Patterns)))
	s.Files = map[string]file{}
	size := 0
	for _, name := range s.list(root) {
		found, err := readFile(root, name)
		if err != nil {
			return s, err
		}
		if s.Files[name], size = found, size+len(found.Data); size > maxSnapshotBytes || len(s.Files) > maxSnapshotFiles {
			return s, fmt.Errorf("the runtime's config has more than %d files or %d MiB", maxSnapshotFiles, maxSnapshotBytes>>20)
		}
	}
	return s, nil
}

func (s snapshot) list(root *host.Root) []string {
	var names []string
	for _, pattern := range s.Patterns {
		names = append(names, root.Glob(pattern)...)
	}
	for i := 0; i < len(names); i++ {
		if info, err := root.Lstat(names[i]); err == nil && info.IsDir() {
			names = append(names, root.Glob(names[i]+"/*")...)
		}
	}
	return names
}

func readFile(root *host.Root, name string) (file, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return file{}, err
	}
	found := file{Access: host.AccessOf(info)}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := root.Readlink(name)
		return file{Access: host.Own(fs.ModeSymlink), Data: []byte(target)}, err
	case 0:
		found.Data, err = root.ReadFile(name)
		return found, err
	default:
		return file{Access: host.Access{Mode: info.Mode()}}, nil
	}
}

// changed lists what was added, altered or removed since, a folder before its content.
func (s snapshot) changed(root *host.Root) []string {
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(s.list(root), maps.Keys(s.Files)))))
	return slices.DeleteFunc(names, func(name string) bool {
		old, existed := s.Files[name]
		now, err := readFile(root, name)
		return existed && err == nil && old.Mode.Type() == now.Mode.Type() &&
			(old.Mode.IsDir() || (old.Access == now.Access && bytes.Equal(old.Data, now.Data)))
	})
}

func spare(name string) string { return host.Scratch(name, "saved") }

// laySpares copies each file within its file system, so that a restore is a rename and takes no space.
func (s snapshot) laySpares(root *host.Root) error {
	for name, old := range s.Files {
		if volume, _ := root.Volume(path.Dir(spare(name))); volume.ReadOnly || old.Mode.Type()&^fs.ModeSymlink != 0 {
			continue
		}
		if err := root.Create(spare(name), bytes.NewReader(old.Data), old.Access); err != nil {
			return fmt.Errorf("save %s: %w", name, err)
		}
	}
	return nil
}

func (s snapshot) removeSpares(root *host.Root) error {
	var errs []error
	for _, name := range slices.AppendSeq(slices.Clone(s.Patterns), maps.Keys(s.Files)) {
		errs = append(errs, root.Remove(spare(name)), root.Remove(host.Unfinished(name)))
	}
	return errors.Join(errs...)
}

// restore does all that it can, and may be repeated.
func (s snapshot) restore(root *host.Root) error {
	var errs []error
	for _, name := range s.changed(root) {
		old, existed := s.Files[name]
		if now, err := root.Lstat(name); err == nil && (!existed || now.IsDir() != old.Mode.IsDir()) {
			errs = append(errs, root.RemoveAll(name))
		}
		switch {
		case !existed:
		case old.Mode.IsDir():
			errs = append(errs, root.MkdirAll(name, old.Mode))
		case !s.useSpare(root, name):
			errs = append(errs, cmp.Or(root.MkdirAll(path.Dir(name), 0o755), root.Put(name, bytes.NewReader(old.Data), old.Access)))
		}
	}
	return errors.Join(errs...)
}

// useSpare fails when a payload has removed or edited the spare too.
func (s snapshot) useSpare(root *host.Root, name string) bool {
	found, err := readFile(root, spare(name))
	return err == nil && bytes.Equal(found.Data, s.Files[name].Data) && root.Rename(spare(name), name) == nil
}
