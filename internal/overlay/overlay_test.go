package overlay

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLastLayerWinsAndNoneIsChanged(t *testing.T) {
	under := map[string]int{"kept": 1, "replaced": 1}
	assert.Equal(t, map[string]int{"kept": 1, "replaced": 2, "added": 2}, Maps(under, nil, map[string]int{"replaced": 2, "added": 2}))
	assert.Equal(t, map[string]int{"kept": 1, "replaced": 1}, under)
	assert.NotNil(t, Maps(map[string]int(nil)))
}
