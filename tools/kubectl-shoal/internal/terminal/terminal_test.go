package terminal

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBarKeepsItsWidthAndHidesNoFailure(t *testing.T) {
	for _, total := range []int{0, 1, 3, 7, 5000} {
		for _, done := range []int{0, 1, total / 2, total - 1, total} {
			for _, failed := range []int{0, 1, total} {
				bar := Style{}.Bar(done, failed, 1, total)
				assert.Equal(t, 24, utf8.RuneCountInString(bar), bar)
				assert.Equal(t, failed > 0 && total > 0, strings.Contains(bar, "▓"), bar)
			}
		}
	}
	assert.Equal(t, strings.Repeat("█", 24), Style{}.Bar(7, 0, 0, 7))
	assert.Contains(t, Style{}.Bar(4999, 0, 0, 5000), "░", "only a finished bar is full")
}

func TestTreeWrapsTextUnderItsBranch(t *testing.T) {
	tree := Branch{Head: "a", Children: []Branch{
		{Head: "b", Text: "a payload wrote this\x1b[2J, which is too long for one line", Lines: []string{strings.Repeat("x ", 25)}},
		{Head: "c"},
	}}
	assert.Equal(t, []string{
		"a",
		"├─ b",
		"│    a payload wrote this [2J, which is too",
		"│    long for one line",
		"│    " + strings.Repeat("x ", 25),
		"└─ c",
	}, tree.Draw(Style{}, 46))
}

func TestScreenRedrawsOnlyWhatFits(t *testing.T) {
	var out bytes.Buffer
	screen, lines := Screen{Out: &out}, []string{"1", "2", "3", "4", "5"}
	require.NoError(t, screen.Show(lines, 4))
	assert.Contains(t, out.String(), "… and 3 more lines")
	assert.True(t, strings.HasSuffix(out.String(), wrapOn))

	out.Reset()
	require.NoError(t, screen.Show(lines, 4))
	assert.Empty(t, out.String(), "an equal frame isn't drawn")

	require.NoError(t, screen.Finish(lines))
	assert.Contains(t, out.String(), "\x1b[3A")
	assert.Equal(t, 5, strings.Count(out.String(), "\n"))
}
