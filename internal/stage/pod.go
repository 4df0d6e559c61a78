package stage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/joho/godotenv"
)

const (
	// TerminationLog is the file from which Kubernetes takes a container's termination message.
	TerminationLog = "/dev/termination-log"
	// maxTerminationBytes is as much as Kubernetes keeps. Of a longer message it would drop the start, which names the cause.
	maxTerminationBytes = 4096

	envFileVariable = "PULUMI_ENV"
)

// CopySelf copies the running binary to path, atomically.
func CopySelf(path string) error {
	own, err := os.Executable()
	if err == nil {
		err = copyExecutable(own, path)
	}
	if err != nil {
		return fmt.Errorf("copying stackyard to %s: %w", path, err)
	}
	return nil
}

func copyExecutable(from, to string) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = original.Close() }()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(to), ".partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	_, err = io.Copy(partial, original)
	if err := errors.Join(err, partial.Chmod(0o755), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), to)
}

// ReportFailure writes a failure's message to the termination log, if that file exists.
func ReportFailure(log string, failure error) {
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return // not in a pod
	}
	message := failure.Error()
	_, _ = file.WriteString(strings.ToValidUTF8(message[:min(len(message), maxTerminationBytes)], ""))
	_ = file.Close()
}

// LoadEnvFile sets the variables in the dotenv file that PULUMI_ENV names, if there is one.
// Init containers append to that file, and what they write wins over the container's own variables.
func LoadEnvFile() error {
	file := os.Getenv(envFileVariable)
	content, err := os.ReadFile(file)
	switch {
	case file == "" || errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("the file in %s cannot be read: %w", envFileVariable, err)
	}
	// The parser's message quotes the file, which holds credentials.
	malformed := fmt.Errorf("%s, the file in %s, is malformed; write one NAME=VALUE a line, and close every quote", file, envFileVariable)
	variables, err := godotenv.UnmarshalBytes(content)
	if err != nil {
		return malformed
	}
	for name, value := range variables {
		if os.Setenv(name, value) != nil {
			return malformed
		}
	}
	return nil
}
