package model

import (
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
)

// Caller is someone who has signed in, with the rights that the catalog gives them at present.
type Caller struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Admin bool   `json:"admin"`
	// Teams has only the teams of which the caller is a member, even for an administrator.
	Teams       map[string][]catalog.Right `json:"teams" doc:"The caller's rights in each of their teams"`
	Approves    []string                   `json:"approves" doc:"The targets that name the caller as an approver"`
	Groups      []string                   `json:"groups,omitempty" doc:"The caller's sign-on groups"`
	Email       string                     `json:"email,omitempty" doc:"The caller's address, if the sign-on provider has verified it"`
	WhyNoGroups string                     `json:"whyNoGroups,omitempty" doc:"Why the last sign-on found no groups"`
}

// Token is an API token.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Holder    string    `json:"holder"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt"`
	Status    string    `json:"status" enum:"live,expired,revoked"`
	Groups    []string  `json:"groups,omitempty" doc:"The groups of a service. Any other token has its holder's"`
	Orphaned  bool      `json:"orphaned,omitempty" doc:"It counts as revoked because the STACKYARD_ADMIN_TOKEN that made it has been replaced or unset"`
	Secret    string    `json:"secret,omitempty" doc:"Given once, when the token is made"`
}

// TokenRequest asks for an API token.
type TokenRequest struct {
	Name     string   `json:"name" doc:"What the token is for"`
	Lifetime string   `json:"lifetime,omitempty" doc:"Such as 12h or 90d. The default is 30d, and the most is 366d"`
	Groups   []string `json:"groups,omitempty" doc:"For administrators: the token is a service's, with these sign-on groups, and not the caller's"`
	// RequestKey is set by the page's form, so that a reload does not make a second token.
	RequestKey string `json:"-"`
}
