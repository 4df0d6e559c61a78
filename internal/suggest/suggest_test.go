package suggest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	for typed, want := range map[string]string{
		"resuorces": "resources", "Resource": "resources", "output": "outputs", "OUTPUTS": "outputs", "mix": "min",
		"variables": "", "x": "", "": "",
	} {
		assert.Equal(t, want, Nearest(typed, "resources", "outputs", "min", "max"), typed)
	}
}

func TestAmong(t *testing.T) {
	assert.Equal(t, "main, nightly, dev", Among("nain", []string{"dev", "nightly", "main"}))
	assert.Equal(t, "release/2, a, b, c, d, e, f, g and 2 more", Among("release/3.1.4", strings.Fields("a b c d e f g h i release/2")))
}

func TestIsTypo(t *testing.T) {
	for typed, meant := range map[string]string{"Size": "size", "szie": "size", "sizes": "size", "db_name": "dbName", "ID": "id", "replcas": "replicas"} {
		assert.True(t, IsTypo(typed, meant), typed)
	}
	for typed, meant := range map[string]string{"host": "port", "zone2": "zone1", "zone": "zone2", "ip": "id", "maxSize": "minSize", "": "size"} {
		assert.False(t, IsTypo(typed, meant), typed)
	}
}
