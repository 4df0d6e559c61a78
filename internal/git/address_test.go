package git

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/network"
)

func TestGuardRefusesLocalRepositories(t *testing.T) {
	for _, address := range []string{"/srv/infra.git", "file:///srv/infra.git", "file://localhost/srv/infra.git", "../infra", "infra", "", "git://host/infra"} {
		_, err := ParseAddress(address)
		assert.ErrorIs(t, err, network.ErrRefused, address)
	}
}
