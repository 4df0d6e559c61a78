package component

import (
	"context"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/language"
)

const (
	// CallersInput is the input in which the proxy passes callers to a nested sub-program, whose Construct may be
	// served by another process.
	CallersInput = "__callers"
	// callersSetting tells a dynamic provider which sub-program it belongs to. It is kept in state.
	callersSetting = Package + ":sources"
)

// callers is what a nested sub-program inherits.
type callers struct {
	// Sources are the sources of the sub-programs from the root down to the caller.
	Sources []string `json:"sources"`
	// Settings holds the callers' provider settings, by package.
	Settings map[string]settings `json:"settings,omitempty"`
}

// settings is the config of one provider.
type settings map[string]setting

type setting struct {
	Text   string `json:"text"`
	Secret bool   `json:"secret,omitempty"`
}

// encode always gives a secret: settings may be secret, and sources may hold credentials.
func (c callers) encode() *structpb.Value {
	// Encoding strings and booleans cannot fail.
	content, _ := json.Marshal(c)
	return textValue(string(content), true)
}

func decodeCallers(value *structpb.Value) (callers, error) {
	var c callers
	if value == nil {
		return c, nil
	}
	inner, _ := unwrap(value)
	if err := json.Unmarshal([]byte(inner.GetStringValue()), &c); err != nil {
		return c, fmt.Errorf("the list of calling programs is damaged: %w", err)
	}
	return c, nil
}

// Locate finds the program of a dynamic provider: the sub-program that its config names, or else the root.
func (r *Resolver) Locate(ctx context.Context, config *structpb.Struct, project, stack string) (language.DynamicProgram, error) {
	owner, err := decodeCallers(config.GetFields()[callersSetting])
	if err != nil {
		return language.DynamicProgram{}, err
	}
	chain, err := r.follow(ctx, owner.Sources)
	if err == nil {
		err = r.place(ctx, chain, project, stack)
	}
	if err != nil {
		return language.DynamicProgram{}, fmt.Errorf("dynamic resources need the dependencies of the program that made them: %w", err)
	}
	info, err := language.Info(chain.program().Program.Project, chain.program().Dir)
	return language.DynamicProgram{Project: chain.program().Program.Name(), Info: info, IsSubProgram: len(owner.Sources) > 0}, err
}
