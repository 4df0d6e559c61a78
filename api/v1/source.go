package v1

// ConfigMapSource is a program whose files are the keys of a ConfigMap.
type ConfigMapSource struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Items places keys at paths, as in a volume. Keys that it does not list are left out.
	Items []KeyToPath `json:"items,omitempty"`
	// ArchiveKey names a key that holds the program as a tar.gz or a zip.
	ArchiveKey string `json:"archiveKey,omitempty"`
	// Dir is the project's folder among the files.
	Dir string `json:"dir,omitempty"`
}

// KeyToPath puts a ConfigMap's key at a file path.
type KeyToPath struct {
	Key  string `json:"key"`
	Path string `json:"path"`
	// Mode holds the file's permission bits, such as 0755.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=511
	Mode *int32 `json:"mode,omitempty"`
}

// GitSource is a program in a git repository.
type GitSource struct {
	// ProjectRepo is the URL of a git repository.
	ProjectRepo string `json:"projectRepo,omitempty"`
	// RepoDir is the project's folder in the repository.
	RepoDir string `json:"repoDir,omitempty"`
	// Branch is a branch or a tag to follow, by its short or full name. It excludes commit.
	Branch string `json:"branch,omitempty"`
	// Commit is the hash to deploy. It excludes branch.
	Commit string `json:"commit,omitempty"`
	// Shallow has no effect: a run always fetches one commit, without history.
	Shallow bool `json:"shallow,omitempty"`
	// GitAuth gives credentials for the repository.
	GitAuth *GitAuth `json:"gitAuth,omitempty"`
	// GitAuthSecret names a Secret with sshPrivateKey, accessToken, or username and password. Prefer gitAuth.
	GitAuthSecret string `json:"gitAuthSecret,omitempty"`
}

// GitAuth holds references to Secrets. The first of sshAuth, accessToken, githubApp and basicAuth is used.
type GitAuth struct {
	SSHAuth     *SSHAuth     `json:"sshAuth,omitempty"`
	AccessToken *ResourceRef `json:"accessToken,omitempty"`
	GitHubApp   *GitHubApp   `json:"githubApp,omitempty"`
	BasicAuth   *BasicAuth   `json:"basicAuth,omitempty"`
}

// SSHAuth is a private key. The key known_hosts of the same Secret lists the hosts to trust.
type SSHAuth struct {
	SSHPrivateKey ResourceRef  `json:"sshPrivateKey"`
	Password      *ResourceRef `json:"password,omitempty"`
}

// GitHubApp holds the credentials of a GitHub App, which are exchanged for an installation token.
type GitHubApp struct {
	AppID          ResourceRef `json:"appID"`
	InstallationID ResourceRef `json:"installationID"`
	PrivateKey     ResourceRef `json:"privateKey"`
}

// BasicAuth is a user name and a password.
type BasicAuth struct {
	UserName ResourceRef `json:"userName"`
	Password ResourceRef `json:"password"`
}

// FluxSource is a program in the artifact of a Flux source.
type FluxSource struct {
	SourceRef FluxSourceReference `json:"sourceRef"`
	// Dir is the project's folder in the artifact.
	Dir string `json:"dir,omitempty"`
}

// FluxSourceReference names an object that has a status.artifact.
type FluxSourceReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// ProgramReference names a Program.
type ProgramReference struct {
	Name string `json:"name"`
}
