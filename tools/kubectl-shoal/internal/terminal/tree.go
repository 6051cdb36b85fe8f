package terminal

import (
	"strings"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
)

// Branch is a part of a tree.
type Branch struct {
	Head string
	// Text is plain, and is wrapped. Lines follow it as they are, so that a command can be copied.
	Text     string
	Lines    []string
	Children []Branch
	// Footer follows the children.
	Footer []string
}

// Draw returns the lines of a tree. A width of zero wraps nothing.
func (b Branch) Draw(style Style, width int) []string { return b.draw(style, width, "", "") }

func (b Branch) draw(style Style, width int, first, indent string) []string {
	const narrowest = 40
	lines := []string{style.Faint(first) + b.Head}
	margin := indent + "  "
	if len(b.Children) > 0 {
		margin = indent + "│ "
	}
	text := strings.TrimSpace(Printable(b.Text))
	if width > 0 {
		text = wordwrap.WrapString(text, uint(max(width-utf8.RuneCountInString(margin), narrowest)))
	}
	for line := range strings.Lines(text) {
		lines = append(lines, style.Faint(margin)+strings.TrimSuffix(line, "\n"))
	}
	for _, line := range b.Lines {
		lines = append(lines, style.Faint(margin)+line)
	}
	for i, child := range b.Children {
		fork, stem := "├─ ", "│  "
		if i == len(b.Children)-1 {
			fork, stem = "└─ ", "   "
		}
		lines = append(lines, child.draw(style, width, indent+fork, indent+stem)...)
	}
	for _, line := range b.Footer {
		lines = append(lines, style.Faint(indent)+line)
	}
	return lines
}

// Bar draws the shares of a total that are done, failed and in progress. A share that isn't zero always shows.
func (s Style) Bar(done, failed, working, total int) string {
	const width = 24
	cells := func(count int) int {
		if count <= 0 || total <= 0 {
			return 0
		}
		return min(max(count*width/total, 1), width)
	}
	failing := cells(failed)
	busy := min(cells(working), width-failing)
	finished := min(cells(done), width-failing-busy)
	if done+failed+working >= total && done > 0 {
		finished = width - failing - busy
	}
	return s.Green(strings.Repeat("█", finished)) + s.Red(strings.Repeat("▓", failing)) + s.Cyan(strings.Repeat("▒", busy)) +
		s.Faint(strings.Repeat("░", width-finished-failing-busy))
}
