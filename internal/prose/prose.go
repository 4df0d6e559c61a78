// Package prose words what several packages' messages have in common.
package prose

import (
	"fmt"
	"strings"
)

// Some lists at most so many names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
