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

// Rule sets the access to an absolute path and everything below it. The rule with the longest path wins. Of two rules
// for the same path, the later wins.
//
// If a stricter rule lies below a folder, the folder's own access applies only to the entries that exist when the process starts.
type Rule struct {
	Path   string
	Access Access
	// Prefix makes a Hidden rule cover the entries whose names only start with the path's last part, too.
	Prefix bool `json:",omitempty"`
}
