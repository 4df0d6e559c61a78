package process

import (
	"slices"
	"strings"
)

// inheritable lists what a child process inherits of its server's environment. A name that ends in * is a prefix.
var inheritable = strings.Fields(`
	PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TMPDIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME

	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS AWS_CA_BUNDLE
	AWS_EC2_METADATA_DISABLED

	GOROOT GOPATH GOCACHE GOMODCACHE GOENV GOFLAGS GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOTOOLCHAIN CGO_ENABLED
	NODE_PATH NODE_OPTIONS NVM_DIR npm_config_* NPM_CONFIG_* YARN_* PNPM_HOME COREPACK_HOME BUN_INSTALL
	PIP_* UV_* POETRY_HOME POETRY_CACHE_DIR PYENV_ROOT PYENV_VERSION
	JAVA_HOME MAVEN_HOME M2_HOME GRADLE_USER_HOME DOTNET_ROOT DOTNET_CLI_* NUGET_PACKAGES

	GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GIT_SSL_CAINFO GIT_SSL_CAPATH GIT_SSH GIT_SSH_COMMAND
	GIT_TERMINAL_PROMPT SSH_AUTH_SOCK SSH_KNOWN_HOSTS

	PULUMI_HOME PULUMI_SKIP_UPDATE_CHECK PULUMI_DISABLE_* PULUMI_IGNORE_AMBIENT_PLUGINS PULUMI_PARALLEL*
	PULUMI_DYNAMIC_TF_PLUGIN_CACHE_DIR CHECKPOINT_DISABLE
	PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES PULUMI_DIY_BACKEND_* PULUMI_PYTHON_CMD PULUMI_NODEJS_TRANSPILE_ONLY
	STACKYARD_MAX_* STACKYARD_LANGUAGE_HOSTS STACKYARD_TEMPLATES_REPOSITORY STACKYARD_SSH_KNOWN_HOSTS
`)

// credentialWords mark registry credentials, which are not inherited even if their names have an inheritable prefix.
var credentialWords = []string{"AUTH", "TOKEN", "PASSWORD", "PASSPHRASE", "SECRET", "KEY", "OTP"}

func isInheritable(name string) bool {
	if slices.Contains(inheritable, name) {
		return true
	}
	upper := strings.ToUpper(name)
	return !slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(upper, word) }) &&
		slices.ContainsFunc(inheritable, func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, "*")
			return isPrefix && strings.HasPrefix(name, prefix)
		})
}

// inherited keeps the NAME=VALUE entries that are allowed, or named in pass.
func inherited(environ, pass []string) map[string]string {
	kept := map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); isInheritable(name) || slices.Contains(pass, name) {
			kept[name] = value
		}
	}
	return kept
}
