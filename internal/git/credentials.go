package git

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/network"
)

// GistHost serves GitHub's gists, each of which is a repository.
const GistHost = "gist.github.com"

const (
	envGitTokens = "STACKYARD_GIT_TOKENS"

	// tokenUser is the user name that goes with a bare token. Most servers ignore it.
	tokenUser = "x-access-token"

	credentialHelperTimeout = 30 * time.Second
)

// credential is a user name and password for git over HTTP.
type credential struct {
	user, password string
	origin         string // where it came from, for messages
}

var anonymous credential

// forgeTokens are the variables that Pulumi reads. Pulumi sends each to any URL that contains the
// forge's name; here each goes only to the forge, or to the host that its own tools and CI name.
var forgeTokens = []struct {
	variable, user string
	hosts          []string
	hostVariables  []string
}{
	{"GITHUB_TOKEN", tokenUser, []string{"github.com", GistHost}, []string{"GH_HOST", "GITHUB_SERVER_URL"}},
	{"GITLAB_TOKEN", "oauth2", []string{"gitlab.com"}, []string{"GITLAB_HOST", "CI_SERVER_URL"}},
	{"BITBUCKET_TOKEN", "x-token-auth", []string{"bitbucket.org"}, nil},
	{"AZURE_DEV_OPS_TOKEN", tokenUser, []string{"dev.azure.com"}, nil},
}

// credentialsFor lists the credentials to try, in order. The last is anonymous, so that an expired token does not lock
// anyone out of a public repository.
func credentialsFor(address *url.URL) ([]credential, error) {
	var candidates []credential
	if address.User != nil {
		password, explicit := address.User.Password()
		candidates = append(candidates, credential{address.User.Username(), password, "the URL"})
		if explicit {
			return candidates, nil
		}
	}
	if !isConfidential(address) {
		return append(candidates, anonymous), nil
	}
	for _, item := range strings.Fields(strings.ReplaceAll(os.Getenv(envGitTokens), ",", " ")) {
		host, secret, _ := strings.Cut(item, "=")
		if host == "" || strings.Trim(secret, "=") == "" {
			return nil, fmt.Errorf("%s is malformed; write HOST=TOKEN or HOST=USER:TOKEN, with commas between hosts", envGitTokens)
		}
		user, password, named := strings.Cut(secret, ":")
		if !named {
			user, password = tokenUser, secret
		}
		if isHostOf(address, host) {
			candidates = append(candidates, credential{user, password, envGitTokens})
		}
	}
	for _, forge := range forgeTokens {
		hosts := forge.hosts
		for _, variable := range forge.hostVariables {
			if host := os.Getenv(variable); host != "" {
				hosts = append(slices.Clone(hosts), host)
			}
		}
		token := os.Getenv(forge.variable)
		if token != "" && slices.ContainsFunc(hosts, func(host string) bool { return isHostOf(address, host) }) {
			candidates = append(candidates, credential{forge.user, token, forge.variable})
		}
	}
	return append(candidates, anonymous), nil
}

func isConfidential(address *url.URL) bool {
	return address.Scheme == "https" || network.IsLoopback(address.Hostname())
}

// isHostOf compares host and port. host may be written as a URL.
func isHostOf(address *url.URL, host string) bool {
	host, _, _ = strings.Cut(schemePattern.ReplaceAllString(host, ""), "/")
	return strings.EqualFold(strings.TrimSuffix(host, ":443"), strings.TrimSuffix(address.Host, ":443"))
}

// askCredentialHelper asks git, if it is installed, for a stored credential. It never prompts.
func askCredentialHelper(ctx context.Context, address *url.URL) (credential, bool) {
	ctx, cancel := context.WithTimeout(ctx, credentialHelperTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "git", "-c", "credential.interactive=false", "credential", "fill")
	// An empty GIT_ASKPASS also turns off core.askPass and SSH_ASKPASS.
	command.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never")
	command.Stdin = strings.NewReader("url=" + address.String() + "\n\n")
	command.WaitDelay = time.Second // a helper's daemon may keep the pipe open
	output, _ := command.Output()   // no git, no helper and no entry all come to no password
	stored := credential{origin: "git's credential helper"}
	for line := range strings.Lines(string(output)) {
		switch key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "="); key {
		case "username":
			stored.user = value
		case "password":
			stored.password = value
		}
	}
	return stored, stored.password != ""
}
