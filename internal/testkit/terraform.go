package testkit

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// CatalogExample is examples/catalog on a machine, with real providers and a real PostgreSQL.
type CatalogExample struct {
	*Postgres
	// Endpoint and Folder are the values of the parameters of those names.
	Endpoint, Folder string

	m *Machine
}

// UseTerraformProviders installs Pulumi's plugin for Terraform's providers, and gives it those that the tests have.
func (m *Machine) UseTerraformProviders() {
	m.t.Helper()
	m.Env["PULUMI_DYNAMIC_TF_PLUGIN_CACHE_DIR"] = Tool(m.t, "terraform", "cache")
	const plugin = "pulumi-resource-terraform-provider"
	installed := filepath.Join(m.Env["PULUMI_HOME"], "plugins", "resource-terraform-provider-v1.1.2")
	require.NoError(m.t, os.MkdirAll(installed, 0o700))
	require.NoError(m.t, os.Symlink(Tool(m.t, "terraform", plugin), filepath.Join(installed, plugin)))
}

// UseCatalogExample writes the example into the working directory, with its target on a server of the test's own.
// The machine gets that server's variables, and every provider, so that nothing is downloaded.
func (m *Machine) UseCatalogExample() *CatalogExample {
	m.t.Helper()
	e := &CatalogExample{Postgres: StartPostgres(m.t), Folder: m.Path("services"), m: m}
	e.Endpoint = "127.0.0.1:" + e.Port
	maps.Copy(m.Env, map[string]string{
		"PGHOST": "127.0.0.1", "PGPORT": e.Port, "PGUSER": PostgresUser, "PGPASSWORD": PostgresPassword, "PGSSLMODE": "disable",
	})
	m.UseTerraformProviders()

	files := Example(m.t, "catalog")
	files["catalog.yaml"] = strings.NewReplacer(
		"5432", e.Port, "PGUSER: postgres", "PGUSER: "+PostgresUser, "/var/tmp/stackyard-services", e.Folder,
	).Replace(files["catalog.yaml"])
	m.Write("catalog", files)
	return e
}

// Visit runs a deployed service, which has only its own credentials, and gives what it says.
func (e *CatalogExample) Visit(name string) string {
	e.m.t.Helper()
	scripts, _ := filepath.Glob(filepath.Join(e.Folder, name, "*", "visit"))
	require.Len(e.m.t, scripts, 1)
	service := e.m.Program(scripts[0])
	service.Env = []string{"PATH=" + e.Bin + string(filepath.ListSeparator) + os.Getenv("PATH")}
	return strings.TrimSpace(e.m.Succeed(service).Stdout)
}

// Contents lists the databases and roles that the server did not start with.
func (e *CatalogExample) Contents() []string {
	e.m.t.Helper()
	return e.Query("postgres", `SELECT 'database ' || datname FROM pg_database WHERE NOT datistemplate AND datname <> 'postgres'
		UNION SELECT 'role ' || rolname FROM pg_roles WHERE rolname !~ '^pg_' AND rolname <> current_user ORDER BY 1`)
}
