package host

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Home is the folder that holds all that Shoal keeps on a node.
type Home struct {
	*Root
	Dir string
}

// Home returns the folder that is in use, or else the first that can hold programs.
func (r *Root) Home() Home {
	// The last is for GKE's Container-Optimized OS, where /opt is read-only and /var noexec.
	candidates := []string{"/opt/shoal", "/var/lib/shoal", "/home/kubernetes/bin/shoal"}
	usable := func(dir string) bool {
		volume, err := r.Volume(dir)
		return err == nil && r.Exists(path.Dir(dir)) && !volume.ReadOnly && !volume.NoExecute
	}
	for _, suits := range []func(string) bool{r.Exists, usable} {
		if i := slices.IndexFunc(candidates, suits); i >= 0 {
			return Home{r, candidates[i]}
		}
	}
	return Home{r, candidates[1]}
}

// ledger lists the files and folders outside the home that did not exist before Shoal.
func (h Home) ledger() string { return h.Dir + "/.made" }

func (h Home) made() []string {
	text, _ := h.ReadFile(h.ledger())
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// Made says whether Shoal created a file.
func (h Home) Made(name string) bool { return slices.Contains(h.made(), h.Resolve(name)) }

// Prepare makes the folder for a file, and notes the file as Shoal's if it is absent.
func (h Home) Prepare(name string) error {
	name = h.Resolve(name)
	if err := h.note(name); err != nil {
		return err
	}
	return h.MakeDir(path.Dir(name))
}

// MakeDir makes folders that Tidy removes again.
func (h Home) MakeDir(name string) error {
	if err := h.note(h.Resolve(name)); err != nil {
		return err
	}
	return h.MkdirAll(name, 0o755)
}

func (h Home) note(name string) error {
	known := h.made()
	made := known
	for absent := name; !h.Exists(absent) && absent != "/"; absent = path.Dir(absent) {
		if !slices.Contains(made, absent) {
			made = append(made, absent)
		}
	}
	if len(made) == len(known) {
		return nil
	}
	return cmp.Or(h.MkdirAll(h.Dir, 0o755), h.WriteFile(h.ledger(), []byte(strings.Join(made, "\n")), 0o600))
}

// Tidy removes the empty folders that Shoal made, and the home once nothing lives in it.
func (h Home) Tidy() error {
	for _, name := range slices.Backward(slices.Sorted(slices.Values(h.made()))) {
		if info, err := h.Lstat(name); err == nil && info.IsDir() {
			_ = h.Remove(name) // One that isn't empty stays.
		}
	}
	if slices.ContainsFunc(h.Glob(h.Dir+"/*"), func(name string) bool { return name != h.ledger() }) {
		return nil
	}
	if info, err := h.Lstat(h.Dir); err == nil && info.IsDir() {
		return h.RemoveAll(h.Dir)
	}
	return h.Remove(h.ledger()) // The home is an admin's link to another disk.
}
