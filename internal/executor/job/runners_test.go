package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func TestAJobIsNotStartedOnABackendThatEndsWithIt(t *testing.T) {
	const mount = `containers: [{name: pulumi, volumeMounts: [{name: data, mountPath: /data}]}]`
	runners := &Runners{Namespace: "team"}
	for template, backend := range map[string]string{
		"": "file:///data",
		"spec: {volumes: [{name: data, emptyDir: {}}], " + mount + "}":                                                  "file:///data",
		"spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: a}}], " + mount + "}":                         "file:///database",
		"spec: {volumes: [{name: data, hostPath: {path: /a}}], " + strings.Replace(mount, "pulumi", "sidecar", 1) + "}": "file:///data",
	} {
		launch := executor.Launch{Spec: run.Spec{Backend: backend}, Pod: testRun(t, template).Pod}
		require.ErrorContains(t, runners.Start(t.Context(), runners.Handle("run-1"), launch), "would end with the Job's pod")
	}
}
