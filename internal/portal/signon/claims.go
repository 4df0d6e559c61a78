package signon

import (
	"maps"
	"slices"
	"strings"
)

// claims are those of an ID token or of a userinfo answer. They may be nil.
type claims map[string]any

func (c claims) text(name string) string {
	value, _ := c[name].(string)
	return value
}

// isTrue also accepts the text "true", which is how Cognito sends a boolean.
func (c claims) isTrue(name string) bool { return c[name] == true || c[name] == "true" }

// find returns a claim, or nil. A dot in path may be part of a name, as in https://example.com/groups, or lead into an object.
func (c claims) find(path string) any {
	if value := c[path]; value != nil {
		return value
	}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		inner, isObject := c[name].(map[string]any)
		if rest, leads := strings.CutPrefix(path, name+"."); leads && isObject {
			if value := claims(inner).find(rest); value != nil {
				return value
			}
		}
	}
	return nil
}

// names reads a list of text, or a single text, which is how some providers give a list of one.
func (c claims) names(path string) (names []string) {
	value := c.find(path)
	items, _ := value.([]any)
	for _, item := range slices.Concat(items, []any{value}) {
		if name, _ := item.(string); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// lists gives the paths of the claims that could be someone's groups.
func (c claims) lists() (paths []string) {
	for name, value := range c {
		switch value := value.(type) {
		case map[string]any:
			for _, path := range claims(value).lists() {
				paths = append(paths, name+"."+path)
			}
		case []any:
			if name != "aud" && name != "amr" && len(c.names(name)) > 0 {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// verifiedEmail is "" unless the same claims vouch for the address. Entra has xms_edov in place of email_verified.
func (c claims) verifiedEmail() string {
	if c.isTrue("email_verified") || c.isTrue("xms_edov") {
		return c.text("email")
	}
	return ""
}

// hasEmailStatus reports whether the claims give an address, and say whether it is verified.
func (c claims) hasEmailStatus() bool {
	return c.text("email") != "" && (c["email_verified"] != nil || c["xms_edov"] != nil)
}

// pointsElsewhere reports whether a claim is left out for another source to give (Core, 5.6.2), as Entra does with many groups.
func (c claims) pointsElsewhere(name string) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return elsewhere[name] != nil || name == "groups" && c.isTrue("hasgroups")
}
