package tomledit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const byteOrderMark = "\ufeff"

// Table is a parsed document, or a table in one.
type Table = map[string]any

// Path leads to a table.
type Path []string

func Parse(text string) (Table, error) {
	document := Table{}
	err := toml.Unmarshal([]byte(strings.TrimPrefix(text, byteOrderMark)), &document)
	if located, found := errors.AsType[*toml.DecodeError](err); found {
		line, _ := located.Position()
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return document, err
}

// HasByteOrderMark finds what Parse skips but containerd 2 refuses.
func HasByteOrderMark(text string) bool { return strings.HasPrefix(text, byteOrderMark) }

// Get returns the table at a path, or nil.
func Get(table Table, path ...string) Table {
	for _, key := range path {
		table, _ = table[key].(Table)
	}
	return table
}

// Render writes one table. The values are encoded, and the path's keys must need no escape.
func Render(path Path, values Table) (string, error) {
	keys := slices.Clone(path)
	for i, key := range keys {
		if strings.Contains(key, ".") {
			keys[i] = `"` + key + `"`
		}
	}
	text := bytes.NewBufferString("[" + strings.Join(keys, ".") + "]\n")
	err := toml.NewEncoder(text).SetTablesInline(true).Encode(values)
	return text.String(), err
}

// CheckEdit proves that two texts parse, and mean the same outside the given tables.
func CheckEdit(before, after string, tables []Path) error {
	var meanings [2][]byte
	for i, text := range []string{before, after} {
		document, err := Parse(text)
		if err != nil {
			return err
		}
		for _, path := range tables {
			delete(Get(document, path[:len(path)-1]...), path[len(path)-1])
		}
		dropEmptyTables(document)
		if meanings[i], err = toml.Marshal(document); err != nil {
			return err
		}
	}
	if !bytes.Equal(meanings[0], meanings[1]) {
		return errors.New("other settings would change too; move them out from between and just below Shoal's marks")
	}
	return nil
}

func dropEmptyTables(table Table) {
	for key, value := range table {
		if child, isTable := value.(Table); isTable {
			if dropEmptyTables(child); len(child) == 0 {
				delete(table, key)
			}
		}
	}
}

// Cut removes tables and their sub-tables from a text that parses. Comments after a table's last key stay.
func Cut(text string, tables []Path) string {
	body := strings.TrimPrefix(text, byteOrderMark)
	var parser unstable.Parser
	parser.Reset([]byte(body))
	kept, from, cutting := text[:len(text)-len(body)], 0, false
	flush := func(to int) {
		section := body[from:to]
		if cutting {
			lines := strings.SplitAfter(section, "\n")
			first := len(lines)
			for first > 1 && (strings.TrimSpace(lines[first-1]) + "#")[0] == '#' {
				first--
			}
			section = strings.Join(lines[first:], "")
		}
		kept, from = kept+section, to
	}
	for parser.NextExpression() {
		header := parser.Expression()
		if header.Kind != unstable.Table && header.Kind != unstable.ArrayTable {
			continue
		}
		var path Path
		offset := 0
		for keys := header.Key(); keys.Next(); {
			path, offset = append(path, string(keys.Node().Data)), int(keys.Node().Raw.Offset)
		}
		flush(strings.LastIndexByte(body[:offset], '\n') + 1)
		cutting = slices.ContainsFunc(tables, func(table Path) bool { return slices.Equal(path[:min(len(path), len(table))], table) })
	}
	flush(len(body))
	return kept
}
