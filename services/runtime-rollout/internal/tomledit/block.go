// Package tomledit adds and removes marked blocks in a TOML file, and leaves every other byte alone.
package tomledit

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	beginMark = "# BEGIN shoal "
	endMark   = "# END shoal "
)

var markLine = regexp.MustCompile(`(?m)^(?:\x{FEFF})?[ \t]*# (BEGIN|END) shoal (\S+)[ \t]*(?:\r?\n|\z)`)

// Block is the text between two marks.
type Block struct {
	Name, Body string
	start, end int
}

// Blocks lists a text's blocks. A mark without its partner is an error, since nobody can tell whose the lines around it are.
func Blocks(text string) ([]Block, error) {
	var blocks []Block
	seen := map[string]bool{}
	marks := markLine.FindAllStringSubmatchIndex(text, -1)
	kind := func(i int) string { return text[marks[i][2]:marks[i][3]] }
	name := func(i int) string { return text[marks[i][4]:marks[i][5]] }
	for i := 0; i < len(marks); i += 2 {
		if i+1 == len(marks) || kind(i) != "BEGIN" || kind(i+1) != "END" || name(i) != name(i+1) || seen[name(i)] {
			return nil, fmt.Errorf("the lines %q and %q must come once, as a pair", beginMark+name(i), endMark+name(i))
		}
		seen[name(i)] = true
		start := marks[i][0]
		if strings.HasPrefix(text[start:], byteOrderMark) {
			start += len(byteOrderMark)
		}
		body := strings.ReplaceAll(text[marks[i][1]:marks[i+1][0]], "\r\n", "\n")
		blocks = append(blocks, Block{Name: name(i), Body: body, start: start, end: marks[i+1][1]})
	}
	return blocks, nil
}

// Find returns the named block, or one with no name.
func Find(text, name string) (Block, error) {
	blocks, err := Blocks(text)
	for _, block := range blocks {
		if block.Name == name {
			return block, nil
		}
	}
	return Block{}, err
}

// Put replaces a block where it is, or appends it. The body ends with a line feed.
func Put(text, name, body string) (string, error) {
	old, err := Find(text, name)
	if err != nil || (old.Name != "" && old.Body == body) {
		return text, err
	}
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	block := strings.ReplaceAll(beginMark+name+"\n"+body+endMark+name+"\n", "\n", newline)
	switch {
	case old.Name != "":
		return text[:old.start] + block + text[old.end:], nil
	case text == "":
		return block, nil
	default:
		// The block owns this line break, which also ends a last line that had none.
		return text + newline + block, nil
	}
}

// Remove undoes Put.
func Remove(text, name string) (string, error) {
	block, err := Find(text, name)
	if block.Name == "" {
		return text, err
	}
	before, after := text[:block.start], text[block.end:]
	shorter, cut := strings.CutSuffix(before, "\r\n")
	if !cut {
		shorter = strings.TrimSuffix(before, "\n")
	}
	joinsLines := shorter != "" && !strings.HasSuffix(shorter, "\n") && after != "" && after[0] != '\n' && after[0] != '\r'
	if joinsLines {
		return before + after, nil
	}
	return shorter + after, nil
}
