package statetest

import (
	"maps"
	"slices"
	"strings"
	"time"
)

type object struct {
	content  []byte
	modified time.Time
}

// objects is the one bucket of a fake store.
type objects map[string]object

func (o objects) put(key string, content []byte) { o[key] = object{content, time.Now().UTC()} }

// list returns the keys that start with prefix, with those that hold a further delimiter rolled up into folders.
func (o objects) list(prefix, delimiter string) (keys, folders []string) {
	for _, key := range slices.Sorted(maps.Keys(o)) {
		rest, matches := strings.CutPrefix(key, prefix)
		folder, _, nested := strings.Cut(rest, delimiter)
		switch {
		case !matches:
		case nested && delimiter != "":
			folders = append(folders, prefix+folder+delimiter)
		default:
			keys = append(keys, key)
		}
	}
	return keys, slices.Compact(folders)
}
