package catalog

import (
	"fmt"
	"os"
	"strings"
)

// IsSecret reports whether the setting comes from an environment variable or a file, in which case it is treated as a secret.
func (s Setting) IsSecret() bool { return s.FromEnv != "" || s.FromFile != "" }

// Resolve gives the setting's text. It reads afresh each time, so that a rotated secret needs no restart.
func (s Setting) Resolve() (string, error) {
	switch {
	case s.FromEnv != "":
		if text := os.Getenv(s.FromEnv); text != "" {
			return text, nil
		}
		return "", fmt.Errorf("the catalog needs the environment variable %s, which is not set; set it for the server", s.FromEnv)
	case s.FromFile != "":
		content, err := os.ReadFile(s.FromFile)
		if err != nil {
			return "", fmt.Errorf("the catalog needs a file that the server cannot read: %w", err)
		}
		// Strip the line break that an editor adds to a one-line password. A key or a certificate needs its final one.
		text := string(content)
		if line := strings.TrimRight(text, "\r\n"); !strings.Contains(line, "\n") {
			text = line
		}
		if text == "" {
			return "", fmt.Errorf("the catalog needs the file %s, which is empty; fill it in", s.FromFile)
		}
		return text, nil
	}
	return s.Text, nil
}
