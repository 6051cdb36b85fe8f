// Package host is the agent's only way to a node's files and sockets.
package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
)

// maxFileSize bounds what is read into memory: configs and the agent's own records.
const maxFileSize = 16 << 20

// Root is a node's file system. Names are absolute, as the node sees them, and
// an absolute link leads to the node's own root, where os.Root alone would refuse it.
type Root struct{ dir *os.Root }

func Open(dir string) (*Root, error) {
	root, err := os.OpenRoot(dir)
	return &Root{root}, err
}

func (r *Root) Close() error { return r.dir.Close() }

type links struct{ dir *os.Root }

func (l links) Lstat(name string) (fs.FileInfo, error) { return l.dir.Lstat(relative(name)) }
func (l links) Readlink(name string) (string, error)   { return l.dir.Readlink(relative(name)) }

func relative(name string) string { return path.Join(".", path.Clean("/"+name)) }

// Resolve follows every link in name. One that can't be followed is left for its user to fail on.
func (r *Root) Resolve(name string) string {
	resolved, err := securejoin.SecureJoinVFS("/", name, links{r.dir})
	if err != nil {
		return name
	}
	return resolved
}

// ResolveParent follows every link but the last.
func (r *Root) ResolveParent(name string) string {
	return path.Join(r.Resolve(path.Dir(name)), path.Base(name))
}

func (r *Root) target(name string) string { return relative(r.Resolve(name)) }
func (r *Root) entry(name string) string  { return relative(r.ResolveParent(name)) }

func (r *Root) Open(name string) (*os.File, error)     { return r.dir.Open(r.target(name)) }
func (r *Root) Stat(name string) (fs.FileInfo, error)  { return r.dir.Stat(r.target(name)) }
func (r *Root) Lstat(name string) (fs.FileInfo, error) { return r.dir.Lstat(r.entry(name)) }
func (r *Root) Readlink(name string) (string, error)   { return r.dir.Readlink(r.entry(name)) }

func (r *Root) Exists(name string) bool {
	_, err := r.Stat(name)
	return err == nil
}

func (r *Root) ReadFile(name string) ([]byte, error) {
	file, err := r.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFileSize>>20)
	}
	return data, err
}

// Glob lists, sorted, the names that match a pattern. A name with no star need only exist.
func (r *Root) Glob(pattern string) []string {
	if !strings.Contains(pattern, "*") {
		if _, err := r.Lstat(pattern); err != nil {
			return nil
		}
		return []string{pattern}
	}
	var matches []string
	for _, dir := range r.Glob(path.Dir(pattern)) {
		entries, _ := fs.ReadDir(r.dir.FS(), r.target(dir))
		for _, entry := range entries {
			if match, _ := path.Match(path.Base(pattern), entry.Name()); match && !strings.HasPrefix(entry.Name(), scratchPrefix) {
				matches = append(matches, path.Join(dir, entry.Name()))
			}
		}
	}
	slices.Sort(matches)
	return matches
}

// Dial connects through the folder's descriptor, because a socket's path holds only 107 bytes.
func (r *Root) Dial(ctx context.Context, socket string) (net.Conn, error) {
	socket = r.Resolve(socket)
	dir, err := r.Open(path.Dir(socket))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), path.Base(socket)))
	if errno, found := errors.AsType[syscall.Errno](err); found {
		return nil, fmt.Errorf("connect to %s: %w", socket, errno)
	}
	return conn, err
}

// Volume describes the file system that holds a path, or would.
type Volume struct {
	Free                int64
	ReadOnly, NoExecute bool
}

func (r *Root) Volume(name string) (Volume, error) {
	name = r.Resolve(name)
	for name != "/" && !r.Exists(name) {
		name = path.Dir(name)
	}
	file, err := r.Open(name)
	if err != nil {
		return Volume{}, err
	}
	defer file.Close()
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(file.Fd()), &stat); err != nil {
		return Volume{}, err
	}
	return Volume{
		Free:      int64(stat.Bavail) * int64(stat.Bsize), //nolint:unconvert // Bsize's type depends on the architecture.
		ReadOnly:  stat.Flags&unix.ST_RDONLY != 0,
		NoExecute: stat.Flags&unix.ST_NOEXEC != 0,
	}, nil
}
