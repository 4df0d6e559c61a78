// Package overlay lays maps over each other.
package overlay

import "maps"

// Maps returns a new map, never nil, in which each layer's entries replace those of the layers before it.
func Maps[M ~map[K]V, K comparable, V any](layers ...M) M {
	all := M{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
