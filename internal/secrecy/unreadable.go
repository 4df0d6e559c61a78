package secrecy

import (
	"bytes"
	"slices"
)

const unreadableMark = "stackyard-cannot-decrypt-this-secret-7c1e9b04d2a6"

// Unreadable stands in for a referenced stack's secret that cannot be decrypted. Programs often split secret URLs, so
// it is a URL with the mark in its scheme, user, password, host and path.
const Unreadable = unreadableMark + "://" + unreadableMark + ":" + unreadableMark + "@" + unreadableMark + "/" + unreadableMark

// unreadableForms also has the mark in base64, at each alignment, since Kubernetes Secrets and HTTP headers encode their values.
var unreadableForms = append(inBase64(unreadableMark), unreadableMark)

// HoldsUnreadable reports whether content was made from Unreadable.
func HoldsUnreadable(content []byte) bool {
	return slices.ContainsFunc(unreadableForms, func(form string) bool { return bytes.Contains(content, []byte(form)) })
}
