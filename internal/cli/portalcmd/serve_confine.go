package portalcmd

import (
	"os"
	"strings"
	"unsafe"

	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/portal/server"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// confinementOf names the server's own files that may lie outside its home folder.
func confinementOf(settings server.Settings) *process.Confinement {
	confinement := &process.Confinement{}
	if settings.Catalog != "" {
		confinement.Private = []string{settings.Catalog}
	}
	if file, isFile := store.FileOf(settings.Address()); isFile {
		confinement.Database = file
	}
	// A log has the link that signs an administrator in.
	for _, stream := range []string{"/proc/self/fd/1", "/proc/self/fd/2"} {
		if info, err := os.Stat(stream); err == nil && info.Mode().IsRegular() {
			file, _ := os.Readlink(stream)
			confinement.Private = append(confinement.Private, file)
		}
	}
	return confinement
}

// concealPasswords blanks, on the process's command line, each of the flags' values that has a password. Any process can read
// a command line, a confined one too. The text of a flag is the command line's own memory, so the flag gets a copy.
func concealPasswords(values ...*string) {
	for _, value := range values {
		if given := *value; secrecy.Redact(given) != given {
			*value = strings.Clone(given)
			copy(unsafe.Slice(unsafe.StringData(given), len(given)), strings.Repeat("*", len(given)))
		}
	}
}
