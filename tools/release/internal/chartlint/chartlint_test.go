package chartlint

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSizeCountsAsHelmStoresIt(t *testing.T) {
	release := make([]byte, 600<<10)
	assert.NoError(t, checkSize(release))

	_, _ = rand.Read(release) // It never fails.
	assert.ErrorContains(t, checkSize(release), "takes 800 KiB")
}

func TestFindsAnObjectThatIsRenderedTwice(t *testing.T) {
	const first, second = `kind: Role\nmetadata: {name: a, namespace: one}\n---\n`, `kind: Role\nmetadata: {name: a, namespace: two}\n---\n`
	assert.NoError(t, checkDuplicates([]byte(`{"manifest": "`+first+second+`"}`)))
	assert.ErrorContains(t, checkDuplicates([]byte(`{"manifest": "`+first+second+first+`"}`)), "renders Role a twice")
}
