package secrecy

import (
	"bytes"
	"encoding/base64"
	"slices"
)

// Unreadable stands in for a referenced stack's secret that cannot be decrypted.
const Unreadable = "stackyard-cannot-decrypt-this-secret-7c1e9b04d2a6"

// unreadableForms has it in base64 too, at each offset, since that is how a Kubernetes Secret or a header takes one.
var unreadableForms = func() [][]byte {
	forms := [][]byte{[]byte(Unreadable)}
	for skipped := range 3 {
		text := Unreadable[skipped:]
		forms = append(forms, base64.StdEncoding.AppendEncode(nil, []byte(text[:len(text)/3*3])))
	}
	return forms
}()

// HoldsUnreadable reports whether content was made from Unreadable.
func HoldsUnreadable(content []byte) bool {
	return slices.ContainsFunc(unreadableForms, func(form []byte) bool { return bytes.Contains(content, form) })
}
