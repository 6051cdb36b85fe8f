package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"path"
	"slices"

	"shoal.dev/services/runtime-rollout/internal/cri"
	"shoal.dev/services/runtime-rollout/internal/host"
)

// Shelf is a rollout's folder on a node, with one folder for each revision.
//
// A sandbox keeps the binary and the config of the revision that it began under, and a
// container the shim that it began under. Neither need be open or running, and clocks
// jump. So each one is tied, when first seen, to every revision that was served since the last look.
type Shelf struct {
	State
	root *host.Root
	dir  string
}

// State is the shelf's record.
type State struct {
	Current  string `json:"current,omitempty"`
	Previous string `json:"previous,omitempty"`
	// Handlers are those that the rollout has added to the node.
	Handlers []string `json:"handlers,omitempty"`
	// Served lists the revisions under which a sandbox may have begun since the last look.
	Served []string `json:"served,omitempty"`
	// Users maps the id of a sandbox or container to the revisions that it may need.
	Users map[string][]string `json:"users,omitempty"`
	// BackedUp maps a config that a payload keeps a backup of to its digest as the payload left it.
	BackedUp map[string]string `json:"backedUp,omitempty"`
}

// OpenShelf takes any revision to be in use if the record is lost.
func OpenShelf(home host.Home, rollout string) *Shelf {
	s := &Shelf{root: home.Root, dir: path.Join(home.Dir, rollout)}
	if record, err := s.root.ReadFile(s.record()); err != nil || json.Unmarshal(record, &s.State) != nil {
		s.State = State{Served: s.revisions()}
	}
	return s
}

func (s *Shelf) record() string { return s.dir + "/.state.json" }

// Dir is a revision's folder.
func (s *Shelf) Dir(revision string) string { return path.Join(s.dir, revision) }

// Exists says whether the rollout has anything on the shelf.
func (s *Shelf) Exists() bool { return s.root.Exists(s.dir) }

func (s *Shelf) revisions() []string {
	var revisions []string
	for _, name := range s.root.Glob(s.dir + "/[^.]*") {
		revisions = append(revisions, path.Base(name))
	}
	return revisions
}

// Look notes which of the rollout's sandboxes and containers exist now.
func (s *Shelf) Look(sandboxes []cri.Sandbox) {
	users := map[string][]string{}
	for _, sandbox := range sandboxes {
		for _, id := range append([]string{sandbox.ID}, sandbox.Containers...) {
			if users[id] = s.Users[id]; users[id] == nil {
				users[id] = slices.Clone(s.Served)
			}
		}
	}
	s.Users = users
}

// Promote makes a verified revision the only one served. Look comes first.
func (s *Shelf) Promote(revision string, handlers []string) {
	if revision != s.Current {
		s.Current, s.Previous = revision, s.Current
	}
	s.Served, s.Handlers = []string{revision}, handlers
}

func (s *Shelf) Save() error {
	record, err := json.Marshal(s.State)
	if old, _ := s.root.ReadFile(s.record()); err != nil || bytes.Equal(old, record) {
		return err
	}
	if err := s.root.MkdirAll(s.dir, 0o755); err != nil {
		return err
	}
	return s.root.WriteFile(s.record(), record, 0o600)
}

// Prune removes the revisions that nothing needs, and the shelf if that is all of them.
func (s *Shelf) Prune() error {
	needed := append([]string{s.Current, s.Previous}, s.Served...)
	for _, revisions := range s.Users {
		needed = append(needed, revisions...)
	}
	err := s.KeepOnly(needed)
	if len(s.revisions()) == 0 && len(s.Handlers) == 0 {
		return s.Remove()
	}
	return errors.Join(err, s.Save())
}

// KeepOnly removes the files of every other revision.
func (s *Shelf) KeepOnly(needed []string) error {
	var errs []error
	for _, revision := range s.revisions() {
		if !slices.Contains(needed, revision) {
			errs = append(errs, s.root.RemoveAll(s.Dir(revision)))
		}
	}
	return errors.Join(errs...)
}

func (s *Shelf) Remove() error { return s.root.RemoveAll(s.dir) }
