// Package workspace finds Shoal's checkout and the commands in it, and builds them.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/mod/modfile"
)

// Root is the checkout that holds the working folder, or else the running program.
func Root() (string, error) { return findRoot() }

var findRoot = sync.OnceValues(func() (string, error) {
	for _, start := range []func() (string, error){os.Getwd, os.Executable} {
		dir, err := start()
		for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, "shared", "testkit", "go.mod")); err == nil {
				return dir, nil
			}
		}
	}
	return "", errors.New("no Shoal checkout found: run this from inside one")
})

// Commands maps the name of each cmd/<name> folder of a go.work module to that folder.
func Commands() (map[string]string, error) { return findCommands() }

var findCommands = sync.OnceValues(func() (map[string]string, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(root, "go.work")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	work, err := modfile.ParseWork(path, text, nil)
	if err != nil {
		return nil, err
	}
	commands := map[string]string{}
	for _, use := range work.Use {
		parent := filepath.Join(root, use.Path, "cmd")
		entries, _ := os.ReadDir(parent) // Libraries have no commands.
		for _, entry := range entries {
			if entry.IsDir() {
				commands[entry.Name()] = filepath.Join(parent, entry.Name())
			}
		}
	}
	return commands, nil
})

var builds sync.Map // By command: func() (string, error).

// Build returns the path of a command's binary, which it brings up to date once per process.
// All processes share the binaries, so only the first after an edit pays for the link.
func Build(name string) (string, error) {
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) { return build(name) }))
	return once.(func() (string, error))()
}

func build(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	commands, err := Commands()
	if err != nil {
		return "", err
	}
	if commands[name] == "" {
		return "", fmt.Errorf("no module in go.work has a folder cmd/%s", name)
	}
	binary := filepath.Join(root, "bin", ".embedded", name)
	return binary, Locked(binary+".lock", func() error {
		// No caller's context: every caller shares the result.
		cmd := Go(context.Background(), commands[name], "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, ".")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", name, err, output)
		}
		return nil
	})
}

// Go prepares the go command in dir, without cgo as in the Makefile, so both share one build cache.
func Go(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	return cmd
}

// Locked runs work while no other process holds the lock file.
func Locked(path string, work func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	lock := flock.New(path)
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(work(), lock.Unlock())
}
