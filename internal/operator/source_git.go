package operator

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/network"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

const (
	knownHostsKey = "known_hosts"
	// untrustedKey identifies the error for a changed SSH host key. It is matched as text, since the error may come
	// from a container's log.
	untrustedKey = "which known_hosts does not trust"
)

var commitPattern = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)

// gitPoll caches the last resolution of one Stack's branch. Stacks do not share it, since it was made with that Stack's
// credentials.
type gitPoll struct {
	key    gitPollKey
	at     time.Time
	commit string
	err    error
}

type gitPollKey struct {
	uid                  types.UID
	generation           int64
	request, credentials string
}

func (r *reconciliation) resolveGit(ctx context.Context) (resolvedSource, error) {
	given := r.stack.Spec.GitSource
	switch {
	case given.ProjectRepo == "":
		return resolvedSource{}, invalidf("a git source needs projectRepo: set it, or remove the other git fields")
	case (given.Branch == "") == (given.Commit == ""):
		return resolvedSource{}, invalidf("a git source needs exactly one of branch and commit")
	case given.Commit != "" && !commitPattern.MatchString(given.Commit):
		return resolvedSource{}, invalidf("commit is %q: give all 40 digits of its hash, or give a branch or a tag as branch", given.Commit)
	case given.Commit != "":
		// Given a full commit, Resolve only checks the address against the guard.
		if _, err := git.Resolve(ctx, given.ProjectRepo, given.Commit, git.Credentials{}, r.Guard); err != nil {
			return resolvedSource{}, invalidf("projectRepo: %v", err)
		}
		return r.gitSourceAt(given.Commit)
	}
	commit, err := r.pollBranch(ctx)
	if err != nil {
		return resolvedSource{}, err
	}
	return r.gitSourceAt(commit)
}

// gitSourceAt returns the source at a commit. addGitCredentials adds the credentials when a run starts.
func (r *reconciliation) gitSourceAt(commit string) (resolvedSource, error) {
	dir, err := subfolder("repoDir", r.stack.Spec.RepoDir)
	return resolvedSource{revision: commit, fetch: &stage.Request{
		Git: &stage.Git{URL: r.stack.Spec.ProjectRepo, Commit: strings.ToLower(commit)}, Dir: dir,
	}}, err
}

// pollBranch resolves the branch to a commit. It asks the repository at most once a period, however often the Stack is
// reconciled.
func (r *reconciliation) pollBranch(ctx context.Context) (string, error) {
	reader := r.newValueReader()
	auth, err := reader.readGitAuth(ctx)
	if err != nil {
		return "", err
	}
	period := func(poll gitPoll) time.Duration {
		if poll.err != nil {
			return r.Timing.Recheck
		}
		return r.Timing.resyncPeriod(r.stack.Spec)
	}
	key := gitPollKey{r.stack.UID, r.stack.Generation, reconcileRequestOf(r.stack), reader.versions()}
	stored, _ := r.gitPolls.Load(r.key)
	poll, _ := stored.(gitPoll)
	if poll.key != key || time.Since(poll.at) >= period(poll) || poll.at.Before(r.freshAfter) {
		poll = gitPoll{key: key}
		var credentials git.Credentials
		if credentials, poll.err = r.gitCredentials(ctx, auth); poll.err == nil {
			poll.commit, err = git.Resolve(ctx, r.stack.Spec.ProjectRepo, r.stack.Spec.Branch, credentials, r.Guard)
			poll.err = r.gitStall(err)
		}
		poll.at = time.Now()
		r.gitPolls.Store(r.key, poll)
	}
	r.polledAt = poll.at
	r.requeueIn(period(poll) - time.Since(poll.at))
	return poll.commit, poll.err
}

func (r *reconciliation) gitStall(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, network.ErrRefused):
		return invalidf("projectRepo: %v", err)
	case strings.Contains(err.Error(), untrustedKey):
		return stallf(v1.SourceUnavailable, "%v%s", err, r.hostKeyAdvice())
	}
	return stallf(v1.SourceUnavailable, "%v", err)
}

func (r *reconciliation) hostKeyAdvice() string {
	if r.stack.Status.KnownHosts == "" {
		return ""
	}
	return "\nThe key that the host first presented is in status.knownHosts. If it really has a new one, " +
		"put that in the key " + knownHostsKey + " of the Secret that holds the private key."
}

// gitAuth is either credentials, or a GitHub App whose key can be exchanged for a token.
type gitAuth struct {
	credentials git.Credentials
	app         *git.App
}

// gitCredentials turns auth into credentials. For an SSH host with no known_hosts, it trusts the key that the host
// first presents, and records that key in the status.
func (r *reconciliation) gitCredentials(ctx context.Context, auth gitAuth) (credentials git.Credentials, err error) {
	status := &r.stack.Status
	switch credentials = auth.credentials; {
	case auth.app != nil:
		credentials, err = git.AppToken(ctx, r.stack.Spec.ProjectRepo, *auth.app, r.Guard)
	case len(credentials.SSHKey) > 0 && len(bytes.TrimSpace(credentials.KnownHosts)) == 0:
		status.KnownHosts, err = git.TrustOnFirstUse(ctx, r.stack.Spec.ProjectRepo, status.KnownHosts, r.Guard)
		credentials.KnownHosts, credentials.FirstUse = []byte(status.KnownHosts), true
	}
	return credentials, r.gitStall(err)
}

func (r *valueReader) readGitAuth(ctx context.Context) (gitAuth, error) {
	given := r.stack.Spec.GitAuth
	if given == nil {
		credentials, err := r.readGitAuthSecret(ctx)
		return gitAuth{credentials: credentials}, err
	}
	var err error
	read := func(field string, ref *v1.ResourceRef) (value string) {
		if err == nil && ref != nil {
			value, err = r.resolve(ctx, "gitAuth."+field, *ref)
		}
		return value
	}
	var auth gitAuth
	switch {
	case given.SSHAuth != nil:
		key := given.SSHAuth.SSHPrivateKey
		auth.credentials = git.Credentials{
			SSHKey: []byte(read("sshAuth.sshPrivateKey", &key)), SSHPassphrase: read("sshAuth.password", given.SSHAuth.Password),
			KnownHosts: r.knownHosts(key.Secret),
		}
	case given.AccessToken != nil:
		auth.credentials = tokenCredentials(read("accessToken", given.AccessToken))
	case given.GitHubApp != nil:
		auth.app = &git.App{
			AppID: read("githubApp.appID", &given.GitHubApp.AppID), InstallationID: read("githubApp.installationID", &given.GitHubApp.InstallationID),
			PrivateKey: []byte(read("githubApp.privateKey", &given.GitHubApp.PrivateKey)),
		}
	case given.BasicAuth != nil:
		auth.credentials = git.Credentials{
			Username: read("basicAuth.userName", &given.BasicAuth.UserName), Password: read("basicAuth.password", &given.BasicAuth.Password),
		}
	default:
		err = invalidf("gitAuth is empty: give one of sshAuth, accessToken, githubApp and basicAuth")
	}
	return auth, err
}

func (r *valueReader) readGitAuthSecret(ctx context.Context) (git.Credentials, error) {
	name := r.stack.Spec.GitAuthSecret
	if name == "" {
		return git.Credentials{}, nil
	}
	data, err := r.readObject(ctx, "gitAuthSecret", kindSecret, name)
	switch {
	case err != nil:
		return git.Credentials{}, err
	case data["sshPrivateKey"] != nil:
		return git.Credentials{
			SSHKey: data["sshPrivateKey"], SSHPassphrase: string(data["password"]), KnownHosts: r.knownHosts(&v1.SecretSelector{Name: name}),
		}, nil
	case data["accessToken"] != nil:
		return tokenCredentials(string(data["accessToken"])), nil
	case data["username"] != nil && data["password"] != nil:
		return git.Credentials{Username: string(data["username"]), Password: string(data["password"])}, nil
	}
	return git.Credentials{}, stallf(v1.SpecInvalid,
		"gitAuthSecret: Secret %s needs the key sshPrivateKey, the key accessToken, or the keys username and password", name)
}

// tokenCredentials trims the token, which often ends in a newline when it comes from a file.
func tokenCredentials(token string) git.Credentials {
	return git.Credentials{Username: "git", Password: strings.TrimSpace(token)}
}

// knownHosts returns the known_hosts in the private key's Secret, which must have been read, or else the operator's.
func (r *valueReader) knownHosts(key *v1.SecretSelector) []byte {
	if key != nil {
		if own := r.objects[reference(kindSecret, key.Name)].data[knownHostsKey]; own != nil {
			return own
		}
	}
	return r.KnownHosts
}

func gitAuthRefs(auth *v1.GitAuth) (refs []v1.ResourceRef) {
	if auth == nil {
		return nil
	}
	if ssh := auth.SSHAuth; ssh != nil {
		if refs = append(refs, ssh.SSHPrivateKey); ssh.Password != nil {
			refs = append(refs, *ssh.Password)
		}
	}
	if auth.AccessToken != nil {
		refs = append(refs, *auth.AccessToken)
	}
	if app := auth.GitHubApp; app != nil {
		refs = append(refs, app.AppID, app.InstallationID, app.PrivateKey)
	}
	if basic := auth.BasicAuth; basic != nil {
		refs = append(refs, basic.UserName, basic.Password)
	}
	return refs
}
