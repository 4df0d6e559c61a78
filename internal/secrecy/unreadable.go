package secrecy

import (
	"bytes"
	"slices"
)

const unreadableMark = "stackyard-cannot-decrypt-this-secret-7c1e9b04d2a6"

// Unreadable stands in for a referenced stack's secret that cannot be decrypted. Programs take secret URLs
// apart, so it is one whose scheme, user, password, host and path each have the mark.
const Unreadable = unreadableMark + "://" + unreadableMark + ":" + unreadableMark + "@" + unreadableMark + "/" + unreadableMark

// unreadableForms has the mark in base64 too, at each offset, since that is how a Kubernetes Secret or a header takes one.
var unreadableForms = append(inBase64(unreadableMark), unreadableMark)

// HoldsUnreadable reports whether content was made from Unreadable.
func HoldsUnreadable(content []byte) bool {
	return slices.ContainsFunc(unreadableForms, func(form string) bool { return bytes.Contains(content, []byte(form)) })
}
