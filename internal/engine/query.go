package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	backendsecrets "github.com/pulumi/pulumi/pkg/v3/backend/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/state"
)

func (s *session) list(ctx context.Context) error {
	// The working directory may be a project with a backend of its own.
	if _, err := s.openSource(ctx, state.Name{}); err != nil {
		return err
	}
	if err := s.openBackend(ctx); err != nil {
		return err
	}
	var err error
	s.result.Stacks, err = s.summaries(ctx, func(state.Name) bool { return true })
	if err == nil && len(s.result.Stacks) == 0 {
		s.notef("Looked in %s.%s", s.backend, s.homeBackendHint("*/*"))
	}
	return err
}

func (s *session) summaries(ctx context.Context, wanted func(state.Name) bool) ([]run.StackSummary, error) {
	listed, err := s.backend.List(ctx)
	if err != nil {
		return nil, err
	}
	summaries := []run.StackSummary{}
	for _, item := range listed {
		if !wanted(item.Name) {
			continue
		}
		var from string
		if item.Unreadable != nil {
			s.warnf("%v", item.Unreadable)
		} else if stack, err := s.backend.Stack(ctx, item.Name); err != nil {
			return nil, err
		} else {
			from = stack.Tag(sourceTag)
		}
		if s.backend.SelfManaged() {
			item.Name.Organization = ""
		}
		summaries = append(summaries, run.StackSummary{
			Organization: item.Name.Organization,
			Project:      item.Name.Project, Stack: item.Name.Stack,
			Resources: item.Resources, LastUpdate: item.LastUpdate, Source: from,
		})
	}
	slices.SortFunc(summaries, func(a, b run.StackSummary) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Stack, b.Stack))
	})
	return summaries, nil
}

func (s *session) unlock(ctx context.Context) error {
	err := s.openStack(ctx)
	if err == nil {
		s.result.Released, err = s.stack.ForceUnlock(ctx, func(holder string) error { return s.confirmUnlock(ctx, holder) })
	}
	if err == nil && len(s.result.Released) == 0 && !s.stack.Exists() {
		return s.noSuchStack(ctx)
	} else if err == nil {
		s.warnOfJournals()
	}
	return err
}

func (s *session) confirmUnlock(ctx context.Context, holder string) error {
	s.warnf("the holder of the lock is still running on this machine: stop it before anything else changes stack %s", s.stack.Name)
	if s.console.Prompter == nil || s.spec.Options.Approved {
		return nil
	}
	answer, err := s.console.Prompter.Choose(ctx, "Remove the lock of "+holder+" all the same?", "no", "yes")
	if err == nil && answer != "yes" {
		err = errors.New("the lock was left as it is")
	}
	return err
}

func (s *session) outputs(ctx context.Context) error {
	if err := s.openStack(ctx); err != nil {
		return err
	}
	if s.readsSecrets() {
		if _, err := s.openPresentManager(ctx); err != nil {
			return err
		}
	}
	defer s.warnOfJournals()
	return s.readOutputs(ctx)
}

func (s *session) openPresentManager(ctx context.Context) (secrets.Manager, error) {
	deployment, err := s.stack.Deployment(ctx)
	if err != nil {
		return nil, err
	}
	return s.openStoredManager(ctx, deployment)
}

func (s *session) readsSecrets() bool { return s.spec.Options.ShowSecrets || s.spec.Report.Secrets }

// readOutputs puts the stack's outputs into the result. It needs the stack's key only to read secrets.
func (s *session) readOutputs(ctx context.Context) error {
	provider := backendsecrets.BlindingProvider
	if s.readsSecrets() {
		provider = s.keyring
	}
	outputs, err := s.stack.Outputs(ctx, provider)
	if err != nil {
		return fmt.Errorf("reading the outputs of %s: %w", s.stack.Name, err)
	}
	s.reportOutputs(outputs)
	return nil
}

func (s *session) reportOutputs(outputs property.Map) {
	s.result.Outputs = plainMap(outputs, s.spec.Options.ShowSecrets)
	if s.spec.Report.Secrets {
		s.result.Secrets = map[string]any{}
		for name, value := range outputs.All() {
			if value.HasSecrets() {
				s.result.Secrets[name] = plainValue(value, true)
			} else if isMasked(s.result.Outputs[name]) {
				// Treat the output as secret: a server shows outputs to people who may not read its credentials.
				s.result.Secrets[name], s.result.Outputs[name] = s.result.Outputs[name], run.SecretText
			}
		}
	}
}

// isMasked reports whether a plain value holds a text that this process hides.
func isMasked(value any) bool {
	switch value := value.(type) {
	case string:
		return secrecy.Mask(value) != value
	case []any:
		return slices.ContainsFunc(value, isMasked)
	case map[string]any:
		return slices.ContainsFunc(lo.Values(value), isMasked)
	}
	return false
}

func plainMap(values property.Map, showSecrets bool) map[string]any {
	plain := map[string]any{}
	for key, value := range values.All() {
		plain[key] = plainValue(value, showSecrets)
	}
	return plain
}

// plainValue turns a value into what JSON can hold.
func plainValue(value property.Value, showSecrets bool) any {
	switch {
	case value.IsSecret() && !showSecrets:
		return run.SecretText
	case value.IsComputed():
		return run.UnknownText
	case value.IsString():
		return value.AsString()
	case value.IsNumber():
		return value.AsNumber()
	case value.IsBool():
		return value.AsBool()
	case value.IsMap():
		return plainMap(value.AsMap(), showSecrets)
	case value.IsArray():
		items := []any{}
		for _, item := range value.AsArray().All() {
			items = append(items, plainValue(item, showSecrets))
		}
		return items
	case value.IsAsset():
		return value.AsAsset().Serialize()
	case value.IsArchive():
		return value.AsArchive().Serialize()
	case value.IsResourceReference():
		return string(value.AsResourceReference().URN)
	}
	return nil
}
