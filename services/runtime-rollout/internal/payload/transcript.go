package payload

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode"
)

const (
	maxLine  = 64 << 10
	tailSize = 600
)

// transcript passes a command's output on by whole lines, with secrets masked, and keeps its end.
type transcript struct {
	to   io.Writer
	mask *strings.Replacer

	mu      sync.Mutex
	partial []byte
	last    string
}

func newTranscript(to io.Writer, secrets []string) *transcript {
	lines := strings.Split(strings.Join(secrets, "\n"), "\n")
	// The longest first, so that a secret that begins another doesn't leave the other's end showing.
	slices.SortFunc(lines, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" {
			pairs = append(pairs, line, "***")
		}
	}
	return &transcript{to: to, mask: strings.NewReplacer(pairs...)}
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for piece := range bytes.Lines(data) {
		if len(t.partial) <= maxLine {
			t.partial = append(t.partial, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			t.endLine()
		}
	}
	return len(data), nil
}

func (t *transcript) endLine() {
	line := t.mask.Replace(string(t.partial))
	if len(t.partial) > maxLine {
		line = "(a line too long to show)\n" // A cut could leave half of a secret.
	}
	_, _ = io.WriteString(t.to, line)
	t.partial, t.last = t.partial[:0], t.last+line
	t.last = t.last[max(0, len(t.last)-tailSize):]
}

// tail is the end of the output, as a clause for a message.
func (t *transcript) tail() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.partial) > 0 {
		t.endLine()
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(t.last, ""), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	if len(words) == 0 {
		return ""
	}
	return "; its last output: " + strings.Join(words, " ")
}
