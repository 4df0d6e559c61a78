// Package catalog reads the file in which a platform team publishes templates and sets the portal's guardrails.
package catalog

import (
	"encoding/json"
	"time"
)

// Catalog is a valid catalog file. It is never changed once read.
type Catalog struct {
	// Templates are in the file's order. An entry for a repository of templates expands to all of them.
	Templates []*Template
	// Admins administer the portal. Each is a sign-on group or a person's email: compare them with EntriesOf.
	Admins []string
	// Teams and Targets are never empty: a file that names none has one of each, named Default.
	Teams    []*Team
	Targets  []*Target
	Webhooks []*Webhook
	// Mirror is nil unless deployed revisions are committed to git.
	Mirror *Mirror
}

// Default names the team and the target of a catalog that has none.
const Default = "default"

// Template is a published program.
type Template struct {
	Name string
	// Title and Description come from the catalog's entry, or else from the latest version's manifest. Title is never empty.
	Title, Description string
	Runtime            string
	Tags               []string
	// Source holds no credentials.
	Source string
	// Teams and Targets limit who may create instances, and where. Empty means all.
	Teams, Targets []string
	// Rules are keyed as in Field.Key.
	Rules map[string]Rule
	// Environments are ESC environments to import.
	Environments []string
	// Include is what an export and the mirror hold beyond what the template's manifests name. Each is a clean,
	// slash-separated pattern for path.Match, relative to the template's folder. It may start with "..".
	Include []string
	// Versions are newest first. They are empty only if there is a Problem.
	Versions []Version
	// Unreadable are the versions left out of Versions, newest first. Only administrators see them.
	Unreadable []UnreadableVersion
	// Problem is set in two cases. If the source cannot be read at present, Versions are the last that were seen.
	// If no version can be read, Versions and Unreadable are both empty.
	Problem string

	origin    origin
	tagPrefix string
	// listed are all of the source's versions, readable or not.
	listed []Version
}

// UnreadableVersion is a version that the source lists, but whose files or manifest cannot be read.
type UnreadableVersion struct{ Name, Problem string }

// Version is a release's name, with its source revision.
type Version struct {
	// Name is a tag without its prefix, a pinned ref, or a short commit or digest.
	Name     string `json:"name"`
	Revision string `json:"revision"`
	// Deprecated versions are not for new instances or changes of version. Notice may say why.
	Deprecated bool   `json:"deprecated,omitempty"`
	Notice     string `json:"notice,omitempty"`
}

// Release is what one version holds. It is stored as JSON, and with its tree it can be deployed even if its source is gone.
type Release struct {
	Version string `json:"version"`
	// Ref and Revision are for run.Source. Ref holds no credentials.
	Ref      string `json:"ref"`
	Revision string `json:"revision"`
	// Tree is the key of the snapshot of its files.
	Tree string `json:"tree"`
	// Project is the manifest's literal name, or empty if the name is the user's to choose.
	Project string `json:"project,omitempty"`
	Runtime string `json:"runtime"`
	// Readme is Markdown.
	Readme string `json:"readme,omitempty"`
	// Parameters are as the manifest declares them, with no rule applied.
	Parameters []Field `json:"parameters"`
}

// Field is one parameter, as a form shows it.
type Field struct {
	// Key has no namespace if it is the program's own. Any other is such as "aws:region".
	Key string `json:"key"`
	// Label is never empty.
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
	// Type is one of package program's Type constants. The text of an array or an object is JSON.
	Type     string `json:"type"`
	ItemType string `json:"itemType,omitempty"`
	// Default is empty if there is none, and always for a secret.
	Default   string   `json:"default,omitempty"`
	Secret    bool     `json:"secret,omitempty"`
	Required  bool     `json:"required,omitempty"`
	Multiline bool     `json:"multiline,omitempty"`
	Choices   []string `json:"choices,omitempty"`
	Min       *float64 `json:"min,omitempty"`
	Max       *float64 `json:"max,omitempty"`
	Pattern   string   `json:"pattern,omitempty"`
	// PatternMessage is what to say of a value that does not match Pattern. It may be empty.
	PatternMessage string `json:"patternMessage,omitempty"`
	// Guessed means that the manifest declares no type. Type is then a guess, and the program accepts any text.
	Guessed bool `json:"guessed,omitempty"`
	// Preset marks a provider's setting that the manifest gives a value. It is on the form only if it has a rule.
	Preset bool `json:"preset,omitempty"`
	// Link, When and Immutable are as in Rule. When names only fields of the same form.
	Link      *Link     `json:"link,omitempty"`
	When      Condition `json:"when,omitempty"`
	Immutable bool      `json:"immutable,omitempty"`
	// Locked means that the field is Immutable and has been deployed.
	Locked bool `json:"locked,omitempty"`
}

// Link names the output of another template's instances that a parameter takes its value from.
type Link struct {
	Template string `json:"template"`
	Output   string `json:"output"`
}

// Rule is what the catalog says about one parameter. Revisions store it as JSON, for use if the template leaves the catalog.
type Rule struct {
	Type        string   `json:"type,omitempty"`
	Label       string   `json:"label,omitempty"`
	Description string   `json:"description,omitempty"`
	Default     *string  `json:"default,omitempty"`
	Secret      bool     `json:"secret,omitempty"`
	Required    *bool    `json:"required,omitempty"`
	Multiline   bool     `json:"multiline,omitempty"`
	Choices     []string `json:"choices,omitempty"`
	Min         *float64 `json:"min,omitempty"`
	Max         *float64 `json:"max,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	// PatternMessage is what to say of a value that does not match Pattern.
	PatternMessage string `json:"patternMessage,omitempty"`
	// Order is the position on the form, from 1. Parameters with no Order come last.
	Order int `json:"order,omitempty"`
	// Value fixes the parameter, and takes it off the form.
	Value *Setting `json:"value,omitempty"`
	Link  *Link    `json:"link,omitempty"`
	// When keeps the parameter off the form, and at its default, unless the condition holds.
	When Condition `json:"when,omitempty"`
	// Immutable fixes the parameter after an instance's first deployment.
	Immutable bool `json:"immutable,omitempty"`
}

// Setting is text in the catalog, or a secret that the server reads from its environment or from a file.
type Setting struct {
	Text string `json:"text,omitempty"`
	// Object says that Text is a JSON list or map.
	Object   bool   `json:"object,omitempty"`
	FromEnv  string `json:"fromEnv,omitempty"`
	FromFile string `json:"fromFile,omitempty"`
}

// Right is something that a team's member may do to its instances, beyond seeing them.
type Right string

// The rights.
const (
	Create  Right = "create"
	Edit    Right = "edit"
	Approve Right = "approve"
	Destroy Right = "destroy"
	Reveal  Right = "reveal"
)

// Rights lists every right.
var Rights = []Right{Create, Edit, Approve, Destroy, Reveal}

// Team owns instances.
type Team struct {
	Name string
	// Members maps each group or person, written as in Catalog.Admins, to their rights, which may be none.
	Members map[string][]Right
	Quota   Quota
}

// Quota bounds a team's live instances. What it does not mention is unbounded.
type Quota struct {
	Instances *int
	// Targets and Templates limit the instances on one target, or of one template.
	Targets, Templates map[string]int
}

// Approval says when a change waits for a second person.
type Approval string

// The approval policies.
const (
	Never  Approval = "never"
	Always Approval = "always"
	// Destructive needs approval only if the preview replaces or deletes something.
	Destructive Approval = "destructive"
)

// Target is a place to deploy to.
type Target struct {
	Name, Description string
	// Teams may use the target. Empty means all.
	Teams []string
	// Backend is nil for the portal's default backend.
	Backend *Setting
	// SecretsProvider is empty to give each stack a passphrase of its own.
	SecretsProvider string
	// Env holds credentials and other variables for its runners.
	Env map[string]Setting
	// Parameters are fixed for every template, and override the template's own rules.
	Parameters  map[string]Setting
	PolicyPacks []PolicyPack
	Approval    Approval
	// Approvers are groups or people, written as in Catalog.Admins.
	// If there are none, the owning team's members with the right to approve decide.
	Approvers []string
	// Protect is whether an instance is protected until someone says otherwise.
	Protect bool
	// Lifetime is nil where instances never expire.
	Lifetime *Lifetime
	// DriftCheck is the time between checks, or 0 for none.
	DriftCheck time.Duration
	// Pod shapes its runners when they are Jobs.
	Pod Pod
}

// PolicyPack has absolute paths. Config may be empty.
type PolicyPack struct{ Path, Config string }

// Lifetime says when a target's instances expire. All of its fields are set.
type Lifetime struct {
	// Default is a new instance's lifetime, and what an extension adds.
	Default time.Duration
	// Max is the furthest that an expiry may lie from the present.
	Max time.Duration
	// Warning is how long before its expiry an instance's owners are told.
	Warning time.Duration
}

// Pod is what a target may choose about a runner's pod.
type Pod struct {
	Image, ServiceAccountName string
	// Template is a strategic merge patch for the pod template.
	Template json.RawMessage
}

// Format is how a webhook's notices are written.
type Format string

// The formats. A Slack message is not signed, as its URL is the secret.
const (
	FormatJSON  Format = "json"
	FormatSlack Format = "slack"
)

// Webhook receives notices.
type Webhook struct {
	// Name is unique.
	Name        string
	URL, Secret Setting
	// Format is empty for FormatJSON.
	Format Format
	// Events are some of the Event constants. Empty means all.
	Events []string
}

// The events that a webhook can receive.
const (
	EventApprovalRequested = "approval.requested"
	EventApprovalDecided   = "approval.decided"
	EventRunFailed         = "run.failed"
	EventDriftDetected     = "drift.detected"
	EventExpiryWarning     = "expiry.warning"
	EventExpired           = "expiry.reached"
	EventOutdated          = "link.outdated"
)

var events = []string{
	EventApprovalRequested, EventApprovalDecided, EventRunFailed, EventDriftDetected, EventExpiryWarning, EventExpired, EventOutdated,
}

// Mirror is a folder of a git repository.
type Mirror struct {
	Repository Setting
	// Branch is never empty. Folder is slash-separated, and "." for the top.
	Branch, Folder string
}
