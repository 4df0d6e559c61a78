package executor

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// order completes a launch's order, as Launch describes.
func (l Launch) order() run.Order {
	order := l.Order
	var server run.Server
	if order.Spec.Server != nil {
		server = *order.Spec.Server
	}
	server.IgnoreSourceSettings, order.Spec.Server = true, &server

	hidden := map[string]bool{}
	hide := func(secret string) {
		for _, line := range Hideable(secret) {
			hidden[line] = true
		}
	}
	for _, secret := range order.Hidden {
		hidden[secret] = true
		hide(secret)
	}
	for _, value := range order.Spec.Config {
		// The engine hides these whole, if it comes that far, and by this rule.
		if text := value.Text; value.Secret && len(text) >= 3 && !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
			hidden[text] = true
			hide(text)
		}
	}
	for name, value := range l.Env {
		if secrecy.IsVariable(name) {
			hide(value)
		}
		for _, secret := range secrecy.InURL(value) {
			hide(secret)
		}
	}
	if order.Gate != nil {
		hide(order.Gate.Token)
	}
	delete(hidden, "")
	// A secret that holds another must go first.
	order.Hidden = slices.SortedFunc(maps.Keys(hidden), func(a, b string) int { return len(b) - len(a) })
	return order
}

// redact hides the order's secrets in text that did not pass through the runner's own filter.
func redact(text string, order run.Order) string {
	secrets := slices.Clone(order.Hidden)
	for _, value := range order.Spec.Config {
		if value.Secret {
			secrets = append(secrets, Hideable(value.Text)...)
		}
	}
	// A secret that holds another must go first.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	pairs := []string{run.SecretText, run.SecretText}
	for _, secret := range secrets {
		pairs = append(pairs, secret, run.SecretText)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Hideable returns the lines of a secret that are worth hiding. Logs are filtered line by line,
// and hiding values such as "true" or "5432" would garble messages and so give the values away.
func Hideable(secret string) []string {
	const shortest = 6
	var lines []string
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortest {
			lines = append(lines, line)
		}
	}
	return lines
}
