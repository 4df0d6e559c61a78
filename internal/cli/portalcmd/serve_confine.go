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

// confinementOf lists the server's private files that may lie outside its home folder, so that runners cannot read them.
func confinementOf(settings server.Settings) *process.Confinement {
	confinement := &process.Confinement{}
	if settings.Catalog != "" {
		confinement.Private = []string{settings.Catalog}
	}
	if file, isFile := store.FileOf(settings.Address()); isFile {
		confinement.Database = file
	}
	// The server's log has the link that signs an administrator in.
	for _, stream := range []string{"/proc/self/fd/1", "/proc/self/fd/2"} {
		if info, err := os.Stat(stream); err == nil && info.Mode().IsRegular() {
			file, _ := os.Readlink(stream)
			confinement.Private = append(confinement.Private, file)
		}
	}
	return confinement
}

// concealPasswords overwrites, in the process's command line, each flag value that has a password.
// Any process can read a command line, even a confined runner.
// A flag's string shares its memory with the command line, so the flag gets a copy first.
func concealPasswords(values ...*string) {
	for _, value := range values {
		if given := *value; secrecy.Redact(given) != given {
			*value = strings.Clone(given)
			copy(unsafe.Slice(unsafe.StringData(given), len(given)), strings.Repeat("*", len(given)))
		}
	}
}
