package sourcetest

import (
	"os"
	"testing"
)

// RunIsolated is for TestMain. It leaves the tests nothing of the user's: no home, tokens, agent, proxy or git configuration.
func RunIsolated(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	env := map[string]string{"HOME": home, "PATH": os.Getenv("PATH"), "TMPDIR": os.TempDir(), "GIT_CONFIG_NOSYSTEM": "1"}
	os.Clearenv()
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
