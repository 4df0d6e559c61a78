// Package confine limits what a child process can do to the machine's files and to other processes.
package confine

// Access is what a process may do with a file. Each includes those before it.
type Access int

// The kinds of access. The names in a Hidden folder can still be listed.
const (
	Hidden Access = iota
	Read
	Write
)

// Rule sets the access to an absolute path and all below it. The rule of the longest path decides, and of two for one path the later.
//
// A folder on the way to a stricter rule keeps its access only for the entries that it has when the process starts.
type Rule struct {
	Path   string
	Access Access
	// Prefix makes a Hidden rule cover the entries whose names only start with the path's last part, too.
	Prefix bool `json:",omitempty"`
}
