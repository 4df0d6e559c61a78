package portalcmd

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/portal/server"
	"github.com/stackyard-dev/stackyard/internal/portal/signon"
)

// runnerFlags say how the portal starts its runners.
type runnerFlags struct {
	kind, namespace, image, programImage, pullPolicy string
	pass                                             []string
	unconfined                                       bool
}

func serveCommand() *cobra.Command {
	var settings server.Settings
	var runners runnerFlags
	var logFormat string
	signOn := &signon.Provider{}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the portal, in which colleagues deploy templates with no code",
		Long: `Run the portal, in which colleagues deploy templates with no code.

With no flags it listens on loopback, keeps everything in the home folder, offers the built-in
starters, and prints a link that signs you in. Its secrets come from the environment:

  STACKYARD_ADMIN_TOKEN          the first administrator's API token
  STACKYARD_DATABASE_URL         in place of --database
  STACKYARD_BACKEND_URL          in place of --backend
  STACKYARD_KEY                  the keys of the database's secrets, in place of portal/portal.key
  STACKYARD_OIDC_CLIENT_SECRET   goes with --oidc-client-id`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("serve takes no arguments; a catalog follows --catalog")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) (err error) {
			concealPasswords(&settings.Database, &settings.Backend)
			if settings.Log, err = newLogger(command.ErrOrStderr(), logFormat); err != nil {
				return err
			}
			if err := completeSettings(&settings, signOn, runners); err != nil {
				return err
			}
			settings.Out = command.OutOrStdout()
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			// Stop catching signals after the first, so that a second ends the process at once. Its runners go on.
			context.AfterFunc(ctx, stop)
			return server.Run(ctx, settings)
		},
	}
	flags := command.Flags()
	flags.StringVar(&settings.Catalog, "catalog", "", "the catalog file (default: the built-in starters)")
	flags.StringVar(&settings.Listen, "listen", server.ListenDefault, "the address to listen on")
	flags.StringVar(&settings.URL, "url", "", "where people reach the portal, if that is not the address that it listens on")
	flags.StringVar(&settings.MetricsListen, "metrics-listen", "", "an address at which to serve Prometheus metrics, with no sign-in")
	databaseFlag(flags, &settings.Storage)
	flags.StringVar(&settings.Backend, "backend", "", "the state backend of targets that name none (default: state/ in the home folder)")
	flags.IntVar(&settings.Workers, "workers", server.WorkersDefault, "the most runs in progress, over all replicas")
	flags.DurationVar(&settings.Lease, "lease", server.LeaseDefault, "how long a silent replica keeps its runs")
	flags.DurationVar(&settings.Drain, "drain", server.DrainDefault, "how long to wait for runs in progress when stopping")
	flags.Int64Var(&settings.MaxBody, "max-body-bytes", server.MaxBodyDefault, "the largest body of a request")
	flags.StringVar(&logFormat, "log-format", "text", "text or json")
	flags.StringVar(&signOn.Issuer, "oidc-issuer", "", "the URL of an OpenID Connect provider, for single sign-on")
	flags.StringVar(&signOn.ClientID, "oidc-client-id", "", "the portal's client ID there")
	flags.StringSliceVar(&signOn.Scopes, "oidc-scopes", nil, "the scopes beside openid (default: profile, email, and groups if the provider has it)")
	flags.StringVar(&signOn.GroupsClaim, "oidc-groups-claim", "groups", "the claim that lists a person's groups, such as realm_access.roles")
	flags.StringVar(&runners.kind, "runner", "process", "where runs happen: process, or job for Kubernetes Jobs")
	flags.StringSliceVar(&runners.pass, "pass-env", nil, "more of the server's variables for every runner process to have, such as KUBECONFIG")
	flags.BoolVar(&runners.unconfined, "unconfined-runners", false, "let runner processes read and write all that the server can, its key and database too")
	flags.StringVar(&runners.namespace, "runner-namespace", "", "the namespace of Jobs (default: the portal's own)")
	flags.StringVar(&runners.image, "runner-image", "", "an image with stackyard on its PATH, for Jobs")
	flags.StringVar(&runners.pullPolicy, "image-pull-policy", "", "the pull policy of --runner-image: Always, IfNotPresent or Never")
	flags.StringVar(&runners.programImage, "program-image", "", "the image in which Jobs run programs, unless their target names one (default: Pulumi's)")
	flags.StringVar(&settings.RunnerURL, "runner-url", "", "where Jobs reach the portal")
	return command
}

func databaseFlag(flags *pflag.FlagSet, storage *server.Storage) {
	flags.StringVar(&storage.Database, "database", "", "a postgres:// URL, or a SQLite file (default: portal/portal.db in the home folder)")
}

// completeStorage adds what the environment says.
func completeStorage(storage *server.Storage) (err error) {
	storage.Database, storage.Keys = cmp.Or(storage.Database, os.Getenv("STACKYARD_DATABASE_URL")), os.Getenv("STACKYARD_KEY")
	storage.Home, err = home.Find()
	return err
}

func newLogger(out io.Writer, format string) (*slog.Logger, error) {
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(out, nil)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, nil)), nil
	}
	return nil, term.Usagef("--log-format is %q: write text or json", format)
}

func completeSettings(settings *server.Settings, signOn *signon.Provider, runners runnerFlags) (err error) {
	if settings.Workers < 1 || settings.MaxBody < 1 || settings.Lease < time.Second || settings.Drain < 0 {
		return term.Usagef("--workers and --max-body-bytes must be more than zero, --lease at least 1s, and --drain not negative")
	}
	if _, _, err := net.SplitHostPort(settings.Listen); err != nil && settings.Listen != "" {
		return term.Usagef("--listen takes a host and a port, such as 127.0.0.1:8081")
	}
	for flag, address := range map[string]string{"--url": settings.URL, "--runner-url": settings.RunnerURL} {
		parsed, err := url.Parse(address)
		if address != "" && (err != nil || !strings.HasPrefix(parsed.Scheme, "http") || strings.TrimRight(address, "/") != parsed.Scheme+"://"+parsed.Host) {
			return term.Usagef("%s must be a scheme and a host, with no path, such as https://portal.example.com", flag)
		}
	}
	if (signOn.Issuer == "") != (signOn.ClientID == "") {
		return term.Usagef("single sign-on needs both --oidc-issuer and --oidc-client-id")
	} else if signOn.Issuer != "" {
		settings.SignOn, signOn.ClientSecret = signOn, os.Getenv("STACKYARD_OIDC_CLIENT_SECRET")
	}
	settings.AdminToken, settings.Backend = strings.TrimSpace(os.Getenv("STACKYARD_ADMIN_TOKEN")), cmp.Or(settings.Backend, os.Getenv("STACKYARD_BACKEND_URL"))
	if err := completeStorage(&settings.Storage); err != nil {
		return err
	}
	settings.Runners, err = runners.open(settings)
	return err
}

func (f runnerFlags) open(settings *server.Settings) (executor.Runners, error) {
	switch f.kind {
	case "process":
		binary, err := os.Executable()
		runners := process.Runners{Binary: binary, Dir: filepath.Join(settings.Home.Portal(), "runs"), Home: string(settings.Home), Pass: f.pass}
		if !f.unconfined {
			runners.Confinement, settings.Unconfined = confinementOf(*settings), process.CheckConfinement()
		}
		return runners, err
	case "job":
		if f.image == "" || settings.RunnerURL == "" || settings.Backend == "" {
			return nil, term.Usagef("--runner job needs --runner-image, --runner-url, and a --backend that outlives a Job's pod")
		}
		if err := term.CheckPullPolicy(f.pullPolicy); err != nil {
			return nil, err
		}
		runners, err := job.NewRunners(f.namespace, f.image, f.programImage)
		if err != nil {
			return nil, err
		}
		runners.Jobs.ImagePullPolicy = corev1.PullPolicy(f.pullPolicy)
		return runners, nil
	}
	return nil, term.Usagef("--runner is %q: write process or job", f.kind)
}
