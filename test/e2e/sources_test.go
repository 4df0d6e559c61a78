//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// tree has a program in a subfolder, with a sub-program beside it.
var tree = files{
	"site/Pulumi.yaml": `
name: site
runtime: yaml
resources:
  page: {type: stackyard:index:Program, properties: {source: ../page}}
`,
	"page/Pulumi.yaml": page("fetched")["Pulumi.yaml"],
}

func TestAPrivateGitRepository(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	repo := sourcetest.NewRepo(t)
	commit := repo.Commit(tree)
	for name, content := range testkit.ReadTree(t, repo.Dir+"/.git") {
		u.upload("infra.git/"+name, content)
	}
	u.sh("kubectl create secret generic git --from-literal=token=git-t0ken")
	u.apply(stack("dev", "projectRepo: "+cluster.fixtureURL+"/git/"+u.namespace+"/infra.git", "branch: main", "repoDir: site",
		"gitAuth: {accessToken: {type: Secret, secret: {name: git, key: token}}}"))
	assert.Equal(t, commit, u.awaitSuccess("dev").Status.LastUpdate.LastSuccessfulCommit)
	assert.Equal(t, files{"index.html": "fetched"}, u.deployed("site/dev"))
	assert.NotContains(t, u.sh("kubectl get stacks,jobs,pods,events -o yaml"), "git-t0ken")
}

func TestAFluxArtifact(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	// Where Flux itself is installed, create fails and so replaces nothing.
	u.sh("kubectl create -f " + testkit.Repo("test", "e2e", "testdata", "flux-crd.yaml"))
	t.Cleanup(func() {
		_, err := shell(context.Background(), ".", cluster.kubeconfig, "kubectl delete -f testdata/flux-crd.yaml")
		assert.NoError(t, err)
	})
	u.sh(untilServed("gitrepositories.source.toolkit.fluxcd.io"))
	artifact := sourcetest.TarGz(t, tree)
	u.upload("artifact.tar.gz", string(artifact))
	u.apply(fmt.Sprintf(`
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: infra}
status:
  artifact: {url: "%s/files/%s/artifact.tar.gz", digest: "%s", revision: "main@sha1:0123"}
`, cluster.fixtureURL, u.namespace, sourcetest.Digest(artifact)))
	u.apply(stack("dev", "fluxSource: {sourceRef: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, name: infra}, dir: site}"))
	assert.Equal(t, "main@sha1:0123", u.awaitSuccess("dev").Status.LastUpdate.LastSuccessfulCommit)
	assert.Equal(t, files{"index.html": "fetched"}, u.deployed("site/dev"))
}

func TestAnInitContainerSeesTheWorkspaceAndSetsVariables(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.publish("site", page(`{"fn::readFile": generated}`))
	u.apply(stack("dev", "configMapSource: {name: site}") + `
          initContainers:
            - name: prepare
              image: ` + runnerImage + `
              command: [sh, -c, "printf prepared >/share/workspace/generated; echo STACKYARD_HOME=/data/moved >>$PULUMI_ENV"]
              volumeMounts: [{name: share, mountPath: /share}]`)
	u.awaitSuccess("dev")
	assert.Equal(t, files{"index.html": "prepared"}, u.volume("moved/files/site/dev"))
}

func TestAProgramResource(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.apply(`
apiVersion: pulumi.com/v1
kind: Program
metadata: {name: inline}
program:
  resources:
    page: {type: "stackyard:index:File", properties: {path: index.html, content: inline}}
` + stack("dev", "programRef: {name: inline}"))
	u.awaitSuccess("dev")
	assert.Equal(t, files{"index.html": "inline"}, u.deployed("inline/dev"))
}
