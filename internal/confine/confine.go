// Package confine limits what a child process can do to the machine's files.
package confine
