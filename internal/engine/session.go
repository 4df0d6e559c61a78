package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/checkout"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// session is one operation, and what it has opened so far.
type session struct {
	spec       run.Spec
	console    Console
	sink       diag.Sink
	home       home.Dir
	maxRunTime time.Duration
	// holds are the entries of the cache that the operation uses.
	holds cache.Holds

	// checkout is nil when the operation works from state alone.
	checkout *checkout.Checkout
	backend  *state.Backend
	keyring  *state.Keyring
	stack    *state.Stack
	// backendURL may hold a password.
	backendURL string

	result run.Result
	// stage is empty until the engine starts.
	stage   run.Stage
	refusal atomic.Pointer[run.Refusal]
	// causes are the errors that the display has shown, and advice what we have to add to them.
	causes, advice []string
	warnings       warnings
	cleanups       []func() error
}

func (s *session) atClose(cleanup func() error) { s.cleanups = append(s.cleanups, cleanup) }

func (s *session) close() error {
	var err error
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

func (s *session) notef(format string, args ...any) {
	s.sink.Infoerrf(diag.RawMessage("", fmt.Sprintf(format, args...)))
}

func (s *session) warnf(format string, args ...any) {
	s.sink.Warningf(diag.RawMessage("", fmt.Sprintf(format, args...)))
}

// deploysProgram reports whether the operation may create the stack.
func (s *session) deploysProgram() bool {
	return s.spec.Operation == run.Up || s.spec.Operation == run.Preview
}

// runsProgram reports whether the operation needs the program and all of its config, as an export does too.
func (s *session) runsProgram() bool {
	return s.deploysProgram() || s.spec.Options.RunProgram || s.spec.Operation == run.Export
}

// openStack opens the source, the backend and the stack.
func (s *session) openStack(ctx context.Context) error {
	defer activity.Begin("Opening the backend")()
	name, err := state.ParseName(s.spec.Stack)
	if err != nil {
		return err
	}
	if s.spec.OrganizationFirst && name.Organization == "" {
		name.Organization, name.Project = name.Project, ""
	}
	if s.spec.Project != "" {
		if err := program.ValidateName(s.spec.Project); err != nil {
			return err
		}
	}
	ref, sourceErr := s.openSource(ctx, name)
	if s.checkout == nil && s.runsProgram() {
		return cmp.Or(sourceErr, fmt.Errorf("running the program of %s needs its source: name it", s.spec.Stack))
	}
	if errors.Is(sourceErr, errBackendUnsure) {
		return sourceErr
	}
	// Continue without the source only if it is gone: a broken manifest may name another backend or project.
	if _, broken := errors.AsType[checkout.ProgramError](sourceErr); broken && !s.spec.Options.Unattended {
		return s.needsNoSource(sourceErr, name)
	}
	if err := s.openBackend(ctx); err != nil {
		return err
	}
	if name, err = s.completeName(name); err != nil {
		return err
	}
	if name.Project == "" {
		if name, err = s.findDeployedFrom(ctx, ref, name, sourceErr); err != nil {
			return err
		}
	}
	if s.stack, err = s.backend.Stack(ctx, name); err != nil {
		return err
	}
	s.result.Stack, s.result.Project = name.String(), name.Project
	if err := s.checkAddress(ctx); err != nil {
		return err
	}
	if sourceErr != nil {
		return s.doWithoutSource(ref, sourceErr)
	}
	if err := s.checkNotRenamed(ctx); err != nil {
		return err
	}
	if !s.stack.Exists() && s.needsStack() {
		return s.noSuchStack(ctx)
	}
	if s.stack.Exists() || s.spec.Operation == run.Unlock {
		return nil
	}
	if err := s.checkNotLost(ctx); err != nil || s.spec.Options.Unattended || !s.deploysProgram() {
		return err
	}
	return s.announceNewStack()
}

func (s *session) needsStack() bool {
	switch {
	case s.deploysProgram():
		return s.spec.Existence.Required
	case s.spec.Operation == run.Destroy, s.spec.Operation == run.Repair && s.spec.Repairs.Count() == 0:
		return !s.spec.Existence.MayBeAbsent
	case s.spec.Operation == run.Unlock:
		// A creation that was cut short leaves a lock and no stack.
		return !s.backend.SelfManaged()
	}
	return true
}

// errBackendUnsure keeps a destroy from hitting a stack of the same name in another backend.
var errBackendUnsure = errors.New("the project in the working directory may name a backend: correct it, pass --backend, or run this in another folder")

// openSource sets s.checkout if it can.
func (s *session) openSource(ctx context.Context, name state.Name) (source.Ref, error) {
	given := s.spec.Source
	if given == nil {
		return source.Ref{}, nil
	}
	ref, err := checkout.ParseHere(given.Ref)
	if err != nil {
		return ref, err
	}
	opened, err := checkout.Open(ctx, s.home, checkout.Request{
		Ref: ref, Revision: given.Revision, Project: s.spec.Project, DefaultProject: cmp.Or(name.Project, s.spec.DefaultProject),
		Holds: &s.holds,
	})
	if given.Optional && err != nil {
		if s.spec.Operation == run.Destroy && !s.spec.Options.Unattended && s.spec.Backend+env.BackendURL.Value() == "" {
			return ref, fmt.Errorf("%w\n%w", err, errBackendUnsure)
		}
		s.warnf("going on without the project in the working directory, and any backend that it names: %v", err)
	}
	if given.Optional && (err != nil || (name.Project != "" && opened.Program.Name() != name.Project)) {
		return ref, nil
	}
	if err != nil {
		return ref, err
	}
	s.checkout, s.result.Runtime = opened, opened.Program.Runtime()
	if s.deploysProgram() {
		for _, warning := range opened.Warnings() {
			s.warnf("%s", warning)
		}
	}
	return ref, nil
}

func (s *session) openBackend(ctx context.Context) error {
	location, keys := state.Location{URL: s.spec.Backend}, ""
	if !s.spec.Isolation.NoHome {
		location.Home, keys = s.home, s.home.Keys()
	}
	if s.checkout != nil && !s.spec.Isolation.NoSourceSettings {
		location.Project = s.checkout.Program.Project
		if s.checkout.Ref.Kind == source.Folder && !s.spec.Isolation.DisposableFolder {
			location.ProjectDir = s.checkout.Program.Dir
		}
	}
	url, err := location.Resolve()
	if err != nil {
		return err
	}
	if s.backend, err = state.Open(ctx, url, s.sink); err != nil {
		return err
	}
	s.atClose(s.backend.Close)
	s.backendURL = url
	s.keyring = s.backend.Keyring(keys, s.home.DerivedKeys())
	return nil
}

// completeName adds the project to the stack's name, if the spec or the program tells it.
func (s *session) completeName(name state.Name) (state.Name, error) {
	project := s.spec.Project
	if s.checkout != nil {
		project = s.checkout.Program.Name()
	}
	switch {
	case project == "" || project == name.Project:
	case name.Project == "":
		name.Project = project
	case name.Organization == "" && !s.backend.SelfManaged():
		// Pulumi spells it organization/stack.
		name.Organization, name.Project = name.Project, project
	case !s.runsProgram():
		return name, fmt.Errorf("stack %s is of project %s, but the program's project is %s: to work on %[1]s, leave the source out",
			s.spec.Stack, name.Project, project)
	default:
		return name, fmt.Errorf("stack %s is of project %s, but the program's project is %s%s",
			s.spec.Stack, name.Project, project, s.advising(fmt.Sprintf(": use -s %s, or --name %s to rename the project", name.Stack, name.Project), ""))
	}
	return name, nil
}
