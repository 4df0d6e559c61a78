package signon

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// providerClaims is all that the provider said of a person at one sign-on. The ID token takes precedence over userinfo.
type providerClaims struct {
	idToken, userinfo claims
	userinfoFailed    bool
	groupsClaim       string
	// lacksScope says that the provider has a scope for groups, and that the sign-on was made without it.
	lacksScope bool
}

// needsUserinfo reports whether userinfo could add to the ID token.
func (s providerClaims) needsUserinfo() bool {
	return len(s.idToken.names(s.groupsClaim)) == 0 || !s.idToken.hasEmailStatus()
}

func (s providerClaims) identity(issuer, subject string) auth.Identity {
	text := func(name string) string { return cmp.Or(s.idToken.text(name), s.userinfo.text(name)) }
	identity := auth.Identity{
		Issuer: issuer, Subject: subject, Name: cmp.Or(text("preferred_username"), text("name")),
		Email: s.idToken.verifiedEmail(), Groups: s.idToken.names(s.groupsClaim),
	}
	if !s.idToken.hasEmailStatus() {
		identity.Email, identity.EmailUnknown = s.userinfo.verifiedEmail(), s.userinfoFailed
	}
	if len(identity.Groups) == 0 {
		identity.Groups = s.userinfo.names(s.groupsClaim)
	}
	if len(identity.Groups) == 0 {
		identity.GroupsUnknown = s.userinfoFailed && s.idToken.find(s.groupsClaim) == nil
		identity.WhyNoGroups, _ = s.whyNoGroups()
	}
	return identity
}

// whyNoGroups gives the reason for the person, and advice for whoever runs the portal.
func (s providerClaims) whyNoGroups() (why, advice string) {
	const orByEmail = ", or name people by email in the catalog"
	value := s.idToken.find(s.groupsClaim)
	if value == nil {
		value = s.userinfo.find(s.groupsClaim)
	}
	items, isList := value.([]any)
	switch {
	case isList && len(items) == 0, value == "":
		return fmt.Sprintf("The sign-on provider's claim “%s” is empty.", s.groupsClaim), "add the person to a group at the provider" + orByEmail
	case value != nil:
		return fmt.Sprintf("The sign-on provider's claim “%s” is not a list of names.", s.groupsClaim), s.adviseClaim()
	case s.idToken.pointsElsewhere(s.groupsClaim), s.userinfo.pointsElsewhere(s.groupsClaim):
		return "The sign-on provider left them out, as Microsoft Entra does for someone in more than 200 groups.",
			"have the provider send only the groups that are assigned to the application, or use app roles with --oidc-groups-claim roles"
	case s.userinfoFailed:
		return "The sign-on provider's userinfo endpoint, which may have them, failed.", "see the warning before this one"
	case s.lacksScope:
		return "The sign-on was made without the scope “groups”.", "add groups to --oidc-scopes, and allow that scope for the client at the provider"
	}
	return fmt.Sprintf("The sign-on provider sent no claim “%s”.", s.groupsClaim), s.adviseClaim() + orByEmail
}

func (s providerClaims) adviseClaim() string {
	lists := slices.Concat(s.idToken.lists(), s.userinfo.lists())
	if len(lists) == 0 {
		return "have the provider send the claim, which may take a scope in --oidc-scopes"
	}
	slices.Sort(lists)
	return "set --oidc-groups-claim to one of the lists that were sent (" + suggest.Some(slices.Compact(lists), 10) + ")"
}
