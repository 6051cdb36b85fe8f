package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const first, second = "apiVersion: v1\nkind: A\nconfig: |\n  x\n  y\n", "apiVersion: v1\nkind: B\n"

func TestReadTakesFilesAsPeopleSaveThem(t *testing.T) {
	clean := first + "---\n" + second
	want, err := read(strings.NewReader(clean))
	require.NoError(t, err)
	require.Len(t, want, 2)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)

	for name, text := range map[string]string{
		"BOM":             "\ufeff---\n" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16,
		"empty documents": "---\n# nothing\n---\n" + first + "---\n\n--- # next\n" + second + "---\n",
		"a list in JSON":  `{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"A","config":"x\ny\n"},{"apiVersion":"v1","kind":"B"}]}`,
	} {
		got, err := read(strings.NewReader(text))
		assert.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestReadNamesTheFault(t *testing.T) {
	for text, fault := range map[string]string{
		first + "---\nkind: [":              "document 2: yaml: line 1",
		first + "kind: B\n":                 `"kind" already set`,
		"stringData: {password: hunter2}":   "document 1: it is not a Kubernetes object",
		strings.Repeat("#", maxFileBytes+1): "larger than 16 MiB",
	} {
		_, err := read(strings.NewReader(text))
		require.ErrorContains(t, err, fault)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
