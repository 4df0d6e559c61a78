package operator_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// inSubfolder is a source whose project, in infra, gives the value.
func inSubfolder(value string) testkit.Files {
	return testkit.Files{"infra/Pulumi.yaml": manifest(thing("value: " + value))}
}

func TestABranchIsFollowedAndDestroyNeedsNoRepository(t *testing.T) {
	w := newWorld(t, func(options *operator.Options) { options.Timing.MinResync = 200 * time.Millisecond })
	repo := sourcetest.NewRepo(t)
	first := repo.Commit(inSubfolder("one"))
	server := repo.ServeOverHTTP("")
	w.Stack("dev", destroying+"branch: refs/heads/main\nrepoDir: infra/\nshallow: true\nprogramRef: {name: beaten}\nprojectRepo: "+server.URL)
	assert.Equal(t, first, w.AwaitValue("dev", "one").Status.LastUpdate.LastSuccessfulCommit)

	second := repo.Commit(inSubfolder("two"))
	assert.Equal(t, second, w.AwaitValue("dev", "two").Status.LastUpdate.LastSuccessfulCommit)

	server.Close()
	w.AwaitReason("dev", v1.SourceUnavailable)
	w.Delete(stackNamed("dev"))
	w.AwaitGone("dev")
	assert.Equal(t, []string{"create thing", "update thing", "delete thing"}, w.machine.ProbeLog())
}

// serveAsGitHub also trades any app's claim for the repository's password.
func serveAsGitHub(t *testing.T, repo *sourcetest.Repo, password string) string {
	git := repo.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if _, given, _ := request.BasicAuth(); given == password {
			git.ServeHTTP(response, request)
		} else if request.URL.Path == "/api/v3/app/installations/42/access_tokens" {
			_, _ = fmt.Fprintf(response, `{"token": %q}`, password)
		} else {
			response.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/" + sourcetest.RepoPath + ".git"
}

func TestEveryFormOfGitAuth(t *testing.T) {
	w := newWorld(t)
	repo := sourcetest.NewRepo(t)
	commit := repo.Commit(inSubfolder("one"))
	repo.Tag("v1")
	const password = "hush-git-password"
	overHTTP, ssh := "projectRepo: "+serveAsGitHub(t, repo, password)+"\n", repo.ServeOverSSH()
	overSSH := "projectRepo: " + ssh.URL + "\n"
	appKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	w.Secret("token", map[string]string{"accessToken": password + "\n"})
	w.Secret("basic", map[string]string{"username": "ada", "password": password})
	w.Secret("ssh", map[string]string{"sshPrivateKey": testkit.Read(t, ssh.KeyFile), "known_hosts": testkit.Read(t, ssh.KnownHostsFile)})
	w.Secret("bare", map[string]string{"sshPrivateKey": testkit.Read(t, ssh.KeyFile)})
	w.Secret("app", map[string]string{"id": "7", "installation": "42",
		"key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey)}))})
	ref := func(name, key string) string {
		return fmt.Sprintf("{type: Secret, secret: {name: %s, key: %s}}", name, key)
	}
	forms := map[string]string{
		"token":        overHTTP + "gitAuth: {accessToken: " + ref("token", "accessToken") + "}",
		"basic":        overHTTP + "gitAuth: {basicAuth: {userName: " + ref("basic", "username") + ", password: " + ref("basic", "password") + "}}",
		"app":          overHTTP + "gitAuth: {githubApp: {appID: " + ref("app", "id") + ", installationID: " + ref("app", "installation") + ", privateKey: " + ref("app", "key") + "}}",
		"ssh":          overSSH + "gitAuth: {sshAuth: {sshPrivateKey: " + ref("ssh", "sshPrivateKey") + "}}",
		"secret-token": overHTTP + "gitAuthSecret: token",
		"secret-basic": overHTTP + "gitAuthSecret: basic",
		"secret-ssh":   overSSH + "gitAuthSecret: bare",
	}

	for name, spec := range forms {
		w.Stack(name, "branch: v1\nrepoDir: infra\n"+spec)
		assert.Equal(t, commit, w.AwaitValue(name, "one").Status.LastUpdate.LastSuccessfulCommit)
	}

	// Neither the answer to another Stack nor a pinned commit gets round the credentials.
	w.Stack("stranger", "branch: v1\nrepoDir: infra\n"+overHTTP)
	w.AwaitReason("stranger", v1.SourceUnavailable, "needs credentials")
	w.Stack("pinned", "commit: "+commit+"\nrepoDir: infra\n"+overHTTP)
	w.AwaitReason("pinned", v1.WorkspaceFailed, "init container fetch", "needs credentials")
	w.Stack("impostor", "branch: v1\ngitAuthSecret: ssh\nprojectRepo: "+repo.ServeOverSSH().URL)
	w.AwaitReason("impostor", v1.SourceUnavailable, "not in known_hosts")
}

func TestTheFirstHostKeyIsRecordedAndAnotherRefused(t *testing.T) {
	w := newWorld(t)
	repo := sourcetest.NewRepo(t)
	commit := repo.Commit(inSubfolder("one"))
	server := repo.ServeOverSSH()
	key := map[string]string{"sshPrivateKey": testkit.Read(t, server.KeyFile)}
	w.Secret("key", key)
	source := "\nrepoDir: infra\ngitAuthSecret: key\nprojectRepo: " + server.URL
	w.Stack("branch", "branch: main"+source)
	w.Stack("commit", "commit: "+commit+source)
	for _, name := range []string{"branch", "commit"} {
		assert.Equal(t, testkit.Read(t, server.KnownHostsFile), w.AwaitValue(name, "one").Status.KnownHosts)
	}

	key["known_hosts"] = server.ChangeKey()
	repo.Commit(inSubfolder("two"))
	for name, reason := range map[string]string{"branch": v1.SourceUnavailable, "commit": v1.WorkspaceFailed} {
		w.Request(name, "again")
		w.AwaitReason(name, reason, "does not trust", "status.knownHosts")
	}

	w.Secret("key", key)
	w.AwaitValue("branch", "two")
}

func TestAFluxArtifactIsFollowedByItsRevision(t *testing.T) {
	w := newWorld(t)
	artifacts := map[string][]byte{"one": sourcetest.TarGz(t, inSubfolder("one")), "two": sourcetest.TarGz(t, inSubfolder("two"))}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		content, kept := artifacts[request.URL.Path[1:]]
		if !kept {
			response.WriteHeader(http.StatusNotFound)
		}
		_, _ = response.Write(content)
	}))
	defer server.Close()
	const repository = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: repo}\n"
	publish := func(name string) {
		w.Put(w.object(repository + fmt.Sprintf("status: {artifact: {url: '%s/%s', revision: 'main@sha1:%[2]s', digest: '%s'}}",
			server.URL, name, sourcetest.Digest(artifacts[name]))))
	}
	w.Stack("dev", destroying+"fluxSource: {dir: infra, sourceRef: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, name: repo}}")
	w.AwaitReason("dev", v1.SourceUnavailable, "there is no GitRepository repo")
	w.Put(w.object(repository))
	w.AwaitReason("dev", v1.SourceUnavailable, "no artifact yet")

	publish("one")
	assert.Equal(t, "main@sha1:one", w.AwaitValue("dev", "one").Status.LastUpdate.LastSuccessfulCommit)
	publish("expired")
	w.AwaitReason("dev", v1.WorkspaceFailed, "init container fetch")
	publish("two")
	w.AwaitValue("dev", "two")

	w.Delete(w.object(repository))
	w.Delete(stackNamed("dev"))
	w.AwaitGone("dev")
	assert.Contains(t, w.machine.ProbeLog(), "delete thing")

	w.Stack("kind", "fluxSource: {sourceRef: {apiVersion: source.toolkit.fluxcd.io/v1, kind: Unheard, name: repo}}")
	w.AwaitReason("kind", v1.SourceUnavailable, "the cluster has no kind Unheard")
}

func TestAProgramTakesAnyFieldAndIsKnownByItsContent(t *testing.T) {
	w := newWorld(t)
	program := func(value string) string {
		return `{apiVersion: pulumi.com/v1, kind: Program, metadata: {name: site}, program: {
			configuration: {word: {type: String, default: ` + value + `}},
			resources: {
				thing: {type: "probe:index:Thing", properties: {value: "${word}"}},
				kept: {type: "probe:index:Thing", options: {retainOnDelete: true}}},
			outputs: {value: "${thing.value}"}}}`
	}
	w.Create(w.object(program("one")))
	w.Stack("dev", destroying+"programRef: {name: site}")
	stack := w.AwaitValue("dev", "one")
	assert.Equal(t, []string{"site", "1"}, []string{stack.Status.ProjectInfo.Name, stack.Status.LastUpdate.LastSuccessfulCommit})
	var programs v1.ProgramList
	w.awaitList("the Program's status", &programs, func() bool { return programs.Items[0].Status.ObservedGeneration == 1 })
	assert.Equal(t, "1", programs.Items[0].Status.Artifact.Revision)
	assert.True(t, strings.HasPrefix(programs.Items[0].Status.Artifact.Digest, "sha256:"))

	w.Delete(w.object(program("one")))
	w.Create(w.object(program("two")))
	assert.Equal(t, "1", w.AwaitValue("dev", "two").Status.LastUpdate.LastSuccessfulCommit)

	w.Patch(w.object(program("two")), "program: null")
	w.AwaitReason("dev", v1.SourceUnavailable, "no top-level field program")
	w.Delete(stackNamed("dev"))
	w.AwaitGone("dev")
	assert.Contains(t, w.machine.ProbeLog(), "delete thing")
	assert.NotContains(t, w.machine.ProbeLog(), "delete kept")
}

func TestAStackWithNoSourceRunsWhatThePodBrings(t *testing.T) {
	w := newWorld(t)
	w.machine.Write("baked", inSubfolder("baked"))
	w.Stack("image", destroying+"workspaceTemplate: {spec: {local: {dir: "+w.machine.Path("baked", "infra")+`},
		podTemplate: {spec: {initContainers: [{name: look, image: shell,
		volumeMounts: [{name: share, mountPath: /share}], command: [test, -f, /share/workspace/Pulumi.yaml]}]}}}}`)
	w.Stack("init", `workspaceTemplate: {spec: {podTemplate: {spec: {initContainers: [{name: fetch, image: shell,
		volumeMounts: [{name: share, mountPath: /share}], command: [cp, -r, `+w.machine.Path("baked", "infra")+`, /share/workspace]}]}}}}`)
	w.Stack("nothing", "{}")

	assert.Empty(t, w.AwaitValue("image", "baked").Status.LastUpdate.LastSuccessfulCommit)
	w.AwaitValue("init", "baked")
	w.AwaitReason("nothing", v1.WorkspaceFailed, "names no source")
	w.Delete(stackNamed("image"))
	w.AwaitGone("image")
	assert.Contains(t, w.machine.ProbeLog(), "delete thing")
}
