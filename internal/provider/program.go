package provider

import (
	"context"
	"fmt"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/stackyard-dev/stackyard/internal/component"
)

// Construct runs a Program, or the typed component that this server was parameterized for.
func (s *Server) Construct(ctx context.Context, request *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	if typed := s.typed.Load(); typed != nil && request.Type == typed.token() {
		inputs, err := typed.programInputs(request.Inputs)
		if err != nil {
			return nil, err
		}
		request.Inputs = inputs
	} else if request.Type != component.ProgramType {
		return nil, fmt.Errorf("the %s provider has no component %s, only %s", Name, request.Type, component.ProgramType)
	}
	manager, err := s.Programs()
	if err != nil {
		return nil, err
	}
	return manager.Construct(ctx, request)
}

// Parameterize turns this server into the provider of one program's typed package.
func (s *Server) Parameterize(ctx context.Context, request *pulumirpc.ParameterizeRequest) (*pulumirpc.ParameterizeResponse, error) {
	var typed *Typed
	var err error
	if value := request.GetValue(); value != nil {
		typed, err = decodeTyped(value.Value)
	} else {
		typed, err = s.describe(ctx, request.GetArgs().GetArgs())
	}
	if err != nil {
		return nil, err
	}
	s.typed.Store(typed)
	return &pulumirpc.ParameterizeResponse{Name: typed.Name, Version: typed.version()}, nil
}

func (s *Server) describe(ctx context.Context, args []string) (*Typed, error) {
	if len(args) == 0 || len(args) > 2 {
		return nil, fmt.Errorf("the %s package takes a program's source, and optionally a name for its package", Name)
	}
	manager, err := s.Programs()
	if err != nil {
		return nil, err
	}
	opened, err := manager.Resolver.Peek(ctx, args[0], manager.Plugins.Root)
	if err != nil {
		return nil, err
	}
	return Describe(opened, args[0], strings.Join(args[1:], ""))
}
