package distro

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"shoal.dev/services/runtime-rollout/internal/tomledit"
	"shoal.dev/services/runtime-rollout/internal/verdict"
	"shoal.dev/shared/api/v1alpha1"
)

// baseBlock holds what a file lacked for any handler to work. No rollout can have this name.
const baseBlock = "(base)"

// Wish is what a rollout wants in the config. With no handlers, it wants nothing.
type Wish struct {
	Rollout string
	// Bundle is the folder of the wanted revision, inside the rollout's own.
	Bundle   string
	Handlers []v1alpha1.Handler
	// Known names the handlers that the rollout has or wants.
	Known         []string
	SystemdCgroup bool
}

// Plan is the way to a Wish.
type Plan struct {
	// Edits holds the new text of each file that changes. A nil one is removed.
	Edits map[string][]byte
	// Configs holds the handlers' own config files, by their path in the bundle.
	Configs map[string]string
	// Present lists the rollout's handlers that the config defines now.
	Present []string
}

// draft is a plan in the making.
type draft struct {
	Plan
	node *Node
	wish Wish
	// target and block are empty when the wish has no handlers.
	target place
	block  string
}

// Plan reads the config and works out the edit. It changes nothing.
func (n *Node) Plan(wish Wish) (Plan, error) {
	sources, err := n.distribution.read()
	if err != nil {
		return Plan{}, err
	}
	d := &draft{node: n, wish: wish, Plan: Plan{Edits: map[string][]byte{}, Configs: map[string]string{}}}
	if err := d.render(sources); err != nil {
		return Plan{}, err
	}
	var seen []string
	for _, source := range sources {
		seen = append(seen, source.path)
		if err := d.editSource(source); err != nil {
			return Plan{}, err
		}
	}
	for _, name := range append(n.distribution.templates(), d.target.path) {
		if name == "" || slices.Contains(seen, name) {
			continue
		}
		seen = append(seen, name)
		if err := d.editUnparsed(name); err != nil {
			return Plan{}, err
		}
	}
	return d.Plan, nil
}

func (d *draft) render(sources []source) (err error) {
	if len(d.wish.Handlers) == 0 {
		return nil
	}
	if d.target, err = d.node.distribution.place(sources, d.wish.Rollout); err != nil {
		return err
	}
	d.block = "# Written for the RuntimeRollout of this name. Changes here are overwritten.\n"
	if d.target.dropIn {
		d.block, d.target.base = d.block+d.target.base, ""
	}
	for _, handler := range d.wish.Handlers {
		tables, config, err := d.node.distribution.render(sources, handler, d.wish)
		if err != nil {
			return err
		}
		if d.block += tables; config != "" {
			d.Configs[ConfigFile(handler.Name)] = config
		}
	}
	if _, err := tomledit.Parse(d.block); err != nil {
		return verdict.Failed("InvalidHandler", "the handlers make no valid TOML: %w", err)
	}
	if d.target.escape != nil {
		d.block, err = d.target.escape(d.block)
	}
	return err
}

// editSource finds whose each handler in a file is, and edits only the rollout's.
func (d *draft) editSource(file source) error {
	block, err := tomledit.Find(file.text, d.wish.Rollout)
	if err != nil {
		return uneditable(file.path, err)
	}
	inBlock, _ := tomledit.Parse(block.Body) // CheckEdit refuses a block that makes no sense alone.
	var unmarked, ours []tomledit.Path
	for name, settings := range handlersIn(file.document) {
		switch {
		case handlersIn(inBlock)[name] != nil:
		case strings.Contains(fmt.Sprint(settings), path.Dir(d.wish.Bundle)+"/"):
			if !slices.Contains(d.wish.Known, name) {
				return uneditable(file.path, fmt.Errorf("its handler %s is not the rollout's, yet uses files in %s, which come and go; give it a copy, or move it into the rollout", name, path.Dir(d.wish.Bundle)))
			}
			// A tool that rewrote the file has dropped the marks with all other comments.
			unmarked = append(unmarked, tablesOf(name)...)
		case slices.ContainsFunc(d.wish.Handlers, func(wanted v1alpha1.Handler) bool { return wanted.Name == name }):
			return verdict.Unfit("HandlerExists", "%s already defines the handler %s; remove it there, or choose another name", file.path, name)
		default:
			continue
		}
		d.Present, ours = append(d.Present, name), append(ours, tablesOf(name)...)
	}
	if file.generated {
		return nil
	}
	text := file.text
	if len(unmarked) > 0 {
		text = tomledit.Cut(text, unmarked)
	}
	if text, err = d.rewrite(file.path, text); err != nil || text == file.text {
		return err
	}
	for _, handler := range d.wish.Handlers {
		ours = append(ours, tablesOf(handler.Name)...)
	}
	if hasBase(file.text) != hasBase(text) || d.isDropIn(file.path) {
		ours = append(append(ours, tomledit.Path{"version"}), tablesOf("runc")...)
	}
	if err := tomledit.CheckEdit(file.text, text, ours); err != nil {
		return uneditable(file.path, err)
	}
	d.record(file.path, text)
	return nil
}

// editUnparsed edits a template, or makes a drop-in.
func (d *draft) editUnparsed(name string) error {
	old, err := d.node.home.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return uneditable(name, err)
	}
	text, err := d.rewrite(name, string(old))
	if err == nil && text != string(old) {
		d.record(name, text)
	}
	return err
}

// rewrite puts the block into the target, and takes it out of any other file.
func (d *draft) rewrite(name, text string) (_ string, err error) {
	if name != d.target.path {
		text, err = removeBlock(text, d.wish.Rollout)
	} else {
		if d.target.base != "" && !hasBase(text) {
			text, err = tomledit.Put(text, baseBlock, d.target.base)
		}
		var second error
		text, second = tomledit.Put(text, d.wish.Rollout, d.block)
		err = cmp.Or(err, second)
	}
	if err != nil {
		return "", uneditable(name, err)
	}
	return text, nil
}

// removeBlock takes the base with the last block, unless the admin has since built on it.
func removeBlock(text, rollout string) (string, error) {
	text, err := tomledit.Remove(text, rollout)
	blocks, _ := tomledit.Blocks(text)
	if err != nil || len(blocks) != 1 || blocks[0].Name != baseBlock {
		return text, err
	}
	rest, _ := tomledit.Remove(text, baseBlock)
	onlyRunc := strings.HasPrefix(blocks[0].Body, "[")
	if document, err := tomledit.Parse(rest); err == nil && (len(document) == 0 || (onlyRunc && len(handlersIn(document)) == 0)) {
		return rest, nil
	}
	return text, nil
}

func (d *draft) record(name, text string) {
	d.Edits[name] = []byte(text)
	if text == "" && (d.isDropIn(name) || d.node.home.Made(name)) {
		d.Edits[name] = nil
	}
}

func (d *draft) isDropIn(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, path.Ext(name)), "shoal-"+d.wish.Rollout)
}

func hasBase(text string) bool {
	block, _ := tomledit.Find(text, baseBlock)
	return block.Name != ""
}

func uneditable(name string, err error) error {
	return verdict.Unfit("ConfigNotEditable", "%s can't be edited safely: %w", name, err)
}

func handlersIn(document tomledit.Table) tomledit.Table {
	handlers := tomledit.Table{}
	for _, table := range definitionsOf("") {
		maps.Copy(handlers, tomledit.Get(document, table[:len(table)-1]...))
	}
	return handlers
}

// WithoutHandlers cuts handlers out of a config that parses.
func WithoutHandlers(text string, handlers []string) string {
	var tables []tomledit.Path
	for _, handler := range handlers {
		tables = append(tables, tablesOf(handler)...)
	}
	return tomledit.Cut(text, tables)
}
