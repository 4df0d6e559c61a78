package executor

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/run"
)

var secretName = regexp.MustCompile(`(?i)(PASSPHRASE|PASSWORD|SECRET|TOKEN|_KEY)$`)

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
		if secretName.MatchString(name) {
			hide(value)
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

// lost is the outcome of a runner that gave no result.
func lost(stage run.Stage, dead bool, message string) Outcome {
	return Outcome{Result: run.Result{Failure: &run.Failure{Stage: stage, Message: message}}, Dead: dead}
}
