package state

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate"
	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate/client"
	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/agentdetect"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

func (b *Backend) logIn(ctx context.Context) (err error) {
	if b.token = env.AccessToken.Value(); b.token != "" {
		return b.logInWithToken(ctx)
	}
	notLoggedIn := fmt.Errorf("not logged in to %s: set PULUMI_ACCESS_TOKEN", b)
	account, err := workspace.GetAccount(b.url)
	// When it detects a coding agent, Pulumi's client signs up for an account rather than fail.
	if agentdetect.Detect(os.Getenv) != "" && (err != nil || !account.HasCredential()) {
		return notLoggedIn
	}
	if b.pulumi, err = b.logins.Current(ctx, pkgworkspace.Instance, b.sink, b.url, nil, false); err != nil {
		return err
	} else if b.pulumi == nil {
		return notLoggedIn
	}
	// Logging in may have renewed the token.
	account, _ = workspace.GetAccount(b.url)
	b.token = account.AccessToken
	secrecy.Of(b.token).Hide()
	return nil
}

// logInWithToken logs in without storing the token. Pulumi's own login would store it, and later runs would use it.
func (b *Backend) logInWithToken(ctx context.Context) error {
	insecure := pkgworkspace.GetCloudInsecure(pkgworkspace.Instance, b.url)
	address := httpstate.ValueOrDefaultURL(pkgworkspace.Instance, b.url)
	if _, _, _, err := client.NewClient(address, b.token, insecure, b.sink).GetPulumiAccountDetails(ctx); err != nil {
		return fmt.Errorf("%s does not take the access token in PULUMI_ACCESS_TOKEN: %w", b, err)
	}
	// The client reads its token only from a file, and only once.
	return withScratchCredentials(func() (err error) {
		if err = workspace.StoreAccount(address, workspace.Account{AccessToken: b.token, Insecure: insecure}, false); err == nil {
			b.pulumi, err = httpstate.New(ctx, b.sink, address, nil, insecure, b.logins.ClientSource())
		}
		return err
	})
}

// withScratchCredentials points Pulumi at an empty folder for its credentials while do runs.
func withScratchCredentials(do func() error) error {
	const variable = workspace.PulumiCredentialsPathEnvVar
	dir, err := os.MkdirTemp("", "stackyard-login-")
	if err != nil {
		return err
	}
	if before, wasSet := os.LookupEnv(variable); wasSet {
		defer func() { _ = os.Setenv(variable, before) }()
	} else {
		defer func() { _ = os.Unsetenv(variable) }()
	}
	if err = os.Setenv(variable, dir); err == nil {
		err = do()
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// PluginEnv gives plugins the login to Pulumi Cloud, as Pulumi's CLI does. It is nil without one.
func (b *Backend) PluginEnv() map[string]string {
	if b.token == "" {
		return nil
	}
	return map[string]string{env.APIURL.Var().Name(): b.url, env.AccessToken.Var().Name(): b.token}
}
