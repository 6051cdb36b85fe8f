package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"shoal.dev/shared/testkit/simnode"
)

const configPath = "/etc/containerd/config.toml"

// fleet is what the machines themselves show, whatever Shoal reports of them.
type fleet []machine

type machine struct {
	name     string
	handlers []string
	restarts int
	// files has every path outside /run, which a reboot empties, with the content of regular files.
	files map[string]string
}

func (m machine) config() string { return m.files[configPath] }

func (d *demo) inspect() (machines fleet, _ error) {
	for _, node := range simnode.Workers(nodeCount) {
		host := d.cluster.Kubelet.Host(node.Name)
		files, err := readFiles(os.DirFS(d.cluster.Kubelet.Root(node.Name)))
		if err != nil {
			return nil, fmt.Errorf("read the files of %s: %w", node.Name, err)
		}
		machines = append(machines, machine{node.Name, host.Handlers(), host.Restarts(), files})
	}
	return machines, nil
}

func readFiles(root fs.FS) (map[string]string, error) {
	files := map[string]string{}
	return files, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if path == "run" {
			return fs.SkipDir
		}
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = fs.ReadFile(root, path)
		}
		files["/"+path] = string(content)
		return err
	})
}

func (f fleet) named(name string) machine {
	return f[slices.IndexFunc(f, func(m machine) bool { return m.name == name })]
}

func (f fleet) without(name string) fleet {
	return slices.DeleteFunc(slices.Clone(f), func(m machine) bool { return m.name == name })
}

func (f fleet) each(check func(machine) error) (faults error) {
	for _, m := range f {
		if err := check(m); err != nil {
			faults = errors.Join(faults, fmt.Errorf("%s: %w", m.name, err))
		}
	}
	return faults
}

func (f fleet) eachSince(before fleet, checks ...func(before, now machine) error) error {
	return f.each(func(now machine) (faults error) {
		for _, check := range checks {
			faults = errors.Join(faults, check(before.named(now.name), now))
		}
		return faults
	})
}

// shimPaths finds a version's shim by its content.
func (m machine) shimPaths(version string) (paths []string) {
	for path, content := range m.files {
		if content == shims[version] {
			paths = append(paths, path)
		}
	}
	return paths
}

func holds(version string) func(machine) error {
	return func(m machine) error {
		if len(m.shimPaths(version)) == 0 {
			return fmt.Errorf("the shim of %s is not on the node", version)
		}
		return nil
	}
}

func runs(version string) func(machine) error {
	return func(m machine) error {
		if !slices.Contains(m.handlers, handler) {
			return fmt.Errorf("containerd serves only %v", m.handlers)
		}
		if !slices.ContainsFunc(m.shimPaths(version), func(path string) bool { return strings.Contains(m.config(), path) }) {
			return fmt.Errorf("the config doesn't name the shim of %s:\n%s", version, m.config())
		}
		return nil
	}
}

func restarted(times int) func(before, now machine) error {
	return func(before, now machine) error {
		if restarts := now.restarts - before.restarts; restarts != times {
			return fmt.Errorf("containerd was restarted %d times", restarts)
		}
		return nil
	}
}

func sameConfig(before, now machine) error {
	if now.config() != before.config() {
		return fmt.Errorf("the config is now:\n%s", now.config())
	}
	return nil
}

func sameHandlers(before, now machine) error {
	if !slices.Equal(now.handlers, before.handlers) {
		return fmt.Errorf("containerd serves %v, and served %v", now.handlers, before.handlers)
	}
	return nil
}

func sameFiles(before, now machine) error {
	differing := maps.Clone(before.files)
	for path, content := range now.files {
		if old, existed := before.files[path]; existed && old == content {
			delete(differing, path)
		} else {
			differing[path] = content
		}
	}
	if len(differing) > 0 {
		return fmt.Errorf("these paths differ: %v", slices.Sorted(maps.Keys(differing)))
	}
	return nil
}

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
