package engine

import (
	"context"
	"maps"
	"slices"

	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// enterEnvironment opens the ESC environment of the first file that has one. An operation that does not run the program
// falls back on the last update's.
func (s *session) enterEnvironment(ctx context.Context, cfg *stackConfig, before stackHistory, files ...stackFile) error {
	settings := &workspace.ProjectStack{}
	if !s.runsProgram() && len(before.environments) > 0 {
		settings.Environment = workspace.NewEnvironment(before.environments)
	}
	for _, file := range slices.Backward(files) {
		if file.settings != nil && len(file.settings.EnvironmentBytes()) > 0 {
			settings = file.settings
		}
	}
	if len(s.spec.Environments) > 0 && (s.runsProgram() || len(before.environments) == 0) {
		settings.Environment = settings.Environment.Append(s.spec.Environments...)
	}
	definition := settings.EnvironmentBytes()
	if len(definition) == 0 {
		return nil
	}
	fromESC, leave, err := s.stack.EnterEnvironment(ctx, definition, s.maxRunTime)
	if err != nil {
		return err
	}
	s.atClose(func() error { leave(); return nil })
	cfg.environments = settings.Environment.Imports()
	// Given a project that declares no config, ApplyProjectConfig merges in only ESC's values.
	bare := &workspace.Project{Name: tokens.PackageName(s.stack.Name.Project)}
	own := maps.Clone(cfg.values)
	err = pkgworkspace.ApplyProjectConfig(ctx, s.stack.Name.Stack, bare, fromESC, config.Map(cfg.values), inMemory, inMemory)
	cfg.environment, cfg.fromESC = settings.Environment, map[config.Key]bool{}
	for key := range cfg.values {
		_, isOwn := own[key]
		cfg.fromESC[key] = !isOwn
	}
	return err
}
