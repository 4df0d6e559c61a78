package testkit

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"
)

// State returns the checkpoint of "project/stack" in the default backend.
func (m *Machine) State(stack string) apitype.DeploymentV3 {
	m.t.Helper()
	var file struct {
		Checkpoint struct{ Latest apitype.DeploymentV3 }
	}
	content := Read(m.t, filepath.Join(m.Home, "state", ".pulumi", "stacks", stack+".json"))
	require.NoError(m.t, json.Unmarshal([]byte(content), &file))
	return file.Checkpoint.Latest
}

// Resource returns the one resource of a stack whose URN ends with suffix.
func (m *Machine) Resource(stack, suffix string) apitype.ResourceV3 {
	m.t.Helper()
	var found []apitype.ResourceV3
	for _, resource := range m.State(stack).Resources {
		if strings.HasSuffix(string(resource.URN), suffix) {
			found = append(found, resource)
		}
	}
	require.Len(m.t, found, 1, "resources ending with %s", suffix)
	return found[0]
}
