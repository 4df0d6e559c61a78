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
	// untrustedKey is in the refusal of a changed host key, which may reach us as the log of a container.
	untrustedKey = "which known_hosts does not trust"
)

var commitPattern = regexp.MustCompile(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)

// gitPoll is a repository's last answer to one Stack. No other Stack sees it, since it was had with that one's credentials.
type gitPoll struct {
	question gitQuestion
	at       time.Time
	commit   string
	err      error
}

type gitQuestion struct {
	uid                  types.UID
	generation           int64
	request, credentials string
}

func (p *pass) resolveGit(ctx context.Context) (program, error) {
	given := p.stack.Spec.GitSource
	switch {
	case given.ProjectRepo == "":
		return program{}, invalidf("a git source needs projectRepo: set it, or remove the other git fields")
	case (given.Branch == "") == (given.Commit == ""):
		return program{}, invalidf("a git source needs exactly one of branch and commit")
	case given.Commit != "" && !commitPattern.MatchString(given.Commit):
		return program{}, invalidf("commit is %q: give all the digits of its hash, or give a branch or a tag as branch", given.Commit)
	case given.Commit != "":
		// For a commit, this judges the address and contacts no one.
		if _, err := git.Resolve(ctx, given.ProjectRepo, given.Commit, git.Credentials{}, p.Guard); err != nil {
			return program{}, invalidf("projectRepo: %v", err)
		}
		return p.gitProgram(given.Commit)
	}
	commit, err := p.pollBranch(ctx)
	if err != nil {
		return program{}, err
	}
	return p.gitProgram(commit)
}

// gitProgram leaves the credentials for the moment that a run starts.
func (p *pass) gitProgram(commit string) (program, error) {
	dir, err := subfolder("repoDir", p.stack.Spec.RepoDir)
	return program{revision: commit, plan: &stage.Plan{
		Git: &stage.Git{URL: p.stack.Spec.ProjectRepo, Commit: strings.ToLower(commit)}, Dir: dir,
	}}, err
}

// pollBranch asks the repository at most once a period, however often the Stack is looked at.
func (p *pass) pollBranch(ctx context.Context) (string, error) {
	reader := p.newValueReader()
	auth, err := reader.readGitAuth(ctx)
	if err != nil {
		return "", err
	}
	period := func(poll gitPoll) time.Duration {
		if poll.err != nil {
			return p.Timing.Recheck
		}
		return p.Timing.resyncPeriod(p.stack.Spec)
	}
	question := gitQuestion{p.stack.UID, p.stack.Generation, requestOf(p.stack), reader.versions()}
	stored, _ := p.polls.Load(p.key)
	poll, _ := stored.(gitPoll)
	if poll.question != question || time.Since(poll.at) >= period(poll) || poll.at.Before(p.freshAfter) {
		poll = gitPoll{question: question}
		var credentials git.Credentials
		if credentials, poll.err = p.signIn(ctx, auth); poll.err == nil {
			poll.commit, err = git.Resolve(ctx, p.stack.Spec.ProjectRepo, p.stack.Spec.Branch, credentials, p.Guard)
			poll.err = p.gitStall(err)
		}
		poll.at = time.Now()
		p.polls.Store(p.key, poll)
	}
	p.polledAt = poll.at
	p.wakeIn(period(poll) - time.Since(poll.at))
	return poll.commit, poll.err
}

func (p *pass) gitStall(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, network.ErrRefused):
		return invalidf("projectRepo: %v", err)
	case strings.Contains(err.Error(), untrustedKey):
		return stallf(v1.SourceUnavailable, "%v%s", err, p.adviseOnHostKey())
	}
	return stallf(v1.SourceUnavailable, "%v", err)
}

func (p *pass) adviseOnHostKey() string {
	if p.stack.Status.KnownHosts == "" {
		return ""
	}
	return "\nThe key that the host first presented is in status.knownHosts. If it really has a new one, " +
		"put that in the key " + knownHostsKey + " of the Secret that holds the private key."
}

// gitAuth is either credentials, or an app that can be traded for some.
type gitAuth struct {
	credentials git.Credentials
	app         *git.App
}

// signIn records the key of an SSH host that no known_hosts is given for, when it first meets that host.
func (p *pass) signIn(ctx context.Context, auth gitAuth) (credentials git.Credentials, err error) {
	status := &p.stack.Status
	switch credentials = auth.credentials; {
	case auth.app != nil:
		credentials, _, err = git.AppToken(ctx, p.stack.Spec.ProjectRepo, *auth.app, p.Guard)
	case len(credentials.SSHKey) > 0 && len(bytes.TrimSpace(credentials.KnownHosts)) == 0:
		status.KnownHosts, err = git.TrustOnFirstUse(ctx, p.stack.Spec.ProjectRepo, status.KnownHosts, p.Guard)
		credentials.KnownHosts, credentials.FirstUse = []byte(status.KnownHosts), true
	}
	return credentials, p.gitStall(err)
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
	data, err := r.all(ctx, "gitAuthSecret", kindSecret, name)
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

// tokenCredentials forgives the newline that a token read from a file ends in.
func tokenCredentials(token string) git.Credentials {
	return git.Credentials{Username: "git", Password: strings.TrimSpace(token)}
}

// knownHosts prefers those beside the key, whose Secret has been read.
func (r *valueReader) knownHosts(key *v1.SecretSelector) []byte {
	if key != nil {
		if own := r.read[reference(kindSecret, key.Name)].data[knownHostsKey]; own != nil {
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
