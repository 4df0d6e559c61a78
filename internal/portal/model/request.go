package model

import (
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// NamePattern matches an instance's name. A name may be rendered into a program, so it holds nothing that needs escaping.
const NamePattern = `[a-z]([a-z0-9\-]{0,38}[a-z0-9])?`

// RequestOptions say how a request's run is to be handled.
type RequestOptions struct {
	Preview       bool    `json:"preview,omitempty" doc:"Stop after the preview, until the run is confirmed"`
	AllowRemovals bool    `json:"allowRemovals,omitempty" doc:"Go ahead without confirmation even if the preview replaces or deletes something"`
	Displace      []int64 `json:"displace,omitempty" doc:"The waiting runs that this one may take the place of. If there is any other, it waits for confirmation"`
	RequestKey    string  `json:"requestKey,omitempty" maxLength:"200" doc:"Any unique text. A request that repeats it gets the first one's run"`
}

// Values are parameters as a request gives them. Empty text resets a parameter to its default.
type Values struct {
	Parameters map[string]string `json:"parameters,omitempty" doc:"Text, and JSON for a list or a map. One that is declared secret is encrypted, however it is given"`
	Secrets    map[string]string `json:"secrets,omitempty" doc:"Parameters to encrypt, whether or not they are declared secret"`
	Links      map[string]string `json:"links,omitempty" doc:"For each linked parameter, the name of the instance whose output it takes"`
}

// Count is how many parameters are given.
func (v Values) Count() int { return len(v.Parameters) + len(v.Secrets) + len(v.Links) }

// CreateRequest asks for a new instance.
type CreateRequest struct {
	Template string            `json:"template"`
	Name     string            `json:"name"`
	Version  string            `json:"version,omitempty" doc:"The default is the latest"`
	Team     string            `json:"team,omitempty" doc:"Needed if the caller has several"`
	Target   string            `json:"target,omitempty" doc:"The default is the first that is open to the team"`
	Lifetime string            `json:"lifetime,omitempty" doc:"Such as 8h or 7d, on a target whose instances expire"`
	Imports  map[string]string `json:"imports,omitempty" doc:"For administrators: the IDs of existing resources to take in place of creating them, by name or URN"`
	CopyOf   string            `json:"copyOf,omitempty" doc:"The instance that the values are from, for the run's title and the audit log"`
	Values
	RequestOptions
}

// AdoptRequest asks for an instance that takes over a stack on its target's backend. It always waits after its preview.
type AdoptRequest struct {
	CreateRequest
	Stack      string `json:"stack" doc:"project/stack, organization/project/stack, or a stack of the template's project"`
	Passphrase string `json:"passphrase,omitempty" doc:"The stack's, if it has one"`
}

// ChangeRequest asks for a deployment. What it does not mention stays as it is deployed or, in a draft, as it was last
// requested. An empty request retries the deployment that failed, if there is one.
type ChangeRequest struct {
	Version string `json:"version,omitempty" doc:"A version, higher or lower, or latest"`
	From    int    `json:"from,omitempty" doc:"Go back to a revision that was deployed, with the secrets that are deployed now, or take up the edits of one that never was"`
	Retry   int64  `json:"retry,omitempty" doc:"Go on with all that this run asked for. It stands in for from, replace and repairDrift"`
	Values
	Unset       []string `json:"unset,omitempty" doc:"Parameters to take back to their defaults"`
	Replace     []string `json:"replace,omitempty" doc:"Resources to replace, by name or URN"`
	RepairDrift bool     `json:"repairDrift,omitempty" doc:"Read the real resources first, and so put back what has drifted"`
	Base        int      `json:"base,omitempty" doc:"The requested revision that the caller saw. If there is now another, the change is refused"`
	RequestOptions
}

// ChangeQuery selects the version and the revision that a ChangeForm is for. Its fields are as in ChangeRequest.
type ChangeQuery struct {
	Version string `query:"version"`
	From    int    `query:"from"`
}

// ChangeForm is the form for a change.
type ChangeForm struct {
	Instance Instance          `json:"instance"`
	Version  string            `json:"version"`
	Versions []catalog.Version `json:"versions" doc:"Those that can be chosen, with the present one"`
	Base     int               `json:"base"`
	Start    int               `json:"start" doc:"The revision that a request starts from unless it says otherwise"`
	GoesBack bool              `json:"goesBack,omitempty" doc:"The query's from is a revision that was deployed"`
	TakesUp  []string          `json:"takesUp,omitempty" doc:"The parameters that come from the query's from, and not from what is deployed"`
	Waiting  []Run             `json:"waiting" doc:"The runs that a change would take the place of"`
	Fields   []catalog.Field   `json:"fields"`
	Values   map[string]string `json:"values" doc:"Those that are kept, but for secrets"`
	Secrets  []string          `json:"secrets" doc:"The secrets that are kept unless replaced"`
	Links    map[string]string `json:"links" doc:"The instance that each linked parameter comes from"`
	Linkable Linkable          `json:"linkable"`
}

// DestroyRequest asks for an instance and all of its resources to be deleted.
type DestroyRequest struct {
	Confirm string `json:"confirm" doc:"The instance's name"`
	RequestOptions
}

// ConfirmRequest goes with a confirmation.
type ConfirmRequest struct {
	Displace []int64 `json:"displace,omitempty" doc:"The waiting runs that this one may take the place of. If there is any other, the confirmation is refused"`
}

// RepairRequest has decisions about a stack's state. If it has none, the run only reports what needs a decision.
type RepairRequest struct{ run.Repairs }
