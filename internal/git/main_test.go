package git

import (
	"testing"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

type files = sourcetest.Files

func TestMain(m *testing.M) { sourcetest.RunIsolated(m) }

var project = files{"bucket/Pulumi.yaml": "name: bucket"}
