package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/component"
)

// outcome is what one preview or update came to, with no trace of the component that the program may have run in.
type outcome struct {
	title string
	// halted is set if a failure stopped it at once.
	halted bool
	// facts are JSON, by their subject.
	facts map[string]string
}

// faultPrefix starts the subject of each fact about what went wrong.
const faultPrefix = "fault "

type recorder struct {
	test tests.LanguageTest
	// nested is set if the program is a sub-program.
	nested   bool
	outcomes []outcome
}

// current tells which of the test's runs is under way, and whether it is at its preview.
func (r *recorder) current() (index int, isPreview bool) {
	return len(r.outcomes) / 2, len(r.outcomes)%2 == 0
}

// watch has each preview and update of the test recorded before its assertions.
func (r *recorder) watch(tr *trial) tests.LanguageTest {
	test := r.test
	test.Runs = slices.Clone(test.Runs)
	for i, run := range test.Runs {
		record := func(l *tests.L, kind string, err error, states []*pkgresource.State, events []engine.Event) {
			seen := observation{nested: r.nested, failed: err != nil, states: states, events: events, dir: tr.programs[i], main: run.Main}
			facts, err := seen.facts()
			require.NoError(l, err)
			halted := seen.failed && !run.UpdateOptions.ContinueOnError
			r.outcomes = append(r.outcomes, outcome{title: fmt.Sprintf("%s %d", kind, i+1), halted: halted, facts: facts})
		}
		test.Runs[i].AssertPreview = func(l *tests.L, args tests.AssertPreviewArgs) {
			record(l, "preview", args.Err, previewedStates(args.Events), args.Events)
			if run.AssertPreview == nil {
				require.NoError(l, args.Err)
			} else {
				run.AssertPreview(l, args)
			}
		}
		test.Runs[i].Assert = func(l *tests.L, args tests.AssertArgs) {
			record(l, "update", args.Err, lo.FromPtr(args.Snap).Resources, args.Events)
			run.Assert(l, args)
		}
	}
	return test
}

func previewedStates(events []engine.Event) []*pkgresource.State {
	last := map[resource.URN]*pkgresource.State{}
	for _, event := range events {
		if step, ok := event.Payload().(engine.ResourceOutputsEventPayload); ok && step.Metadata.New != nil {
			last[step.Metadata.URN] = step.Metadata.New.State
		}
	}
	return slices.Collect(maps.Values(last))
}

// observation is what the suite shows of one preview or update.
type observation struct {
	nested, failed bool
	states         []*pkgresource.State
	events         []engine.Event
	// dir is the project's folder, and main the program's in it.
	dir, main string
}

// isWrapping reports whether a resource is the component, its scope or its provider.
func isWrapping(urn resource.URN) bool {
	return urn.IsValid() && (urn.Type() == component.ProgramType || component.IsScope(urn) || urn.Type() == providers.MakeProviderType(component.Package))
}

func (o observation) facts() (map[string]string, error) {
	facts := map[string][]any{faultPrefix + "of the run": {o.failed}}
	add := func(subject string, value any) { facts[subject] = append(facts[subject], value) }
	// An asset's path is absolute in a sub-program, which does not run in the engine's folder.
	renames := []string{filepath.Join(o.dir, o.main) + "/", "", o.dir + "/", "../"}
	// URNs and the names of hooks start with the scope's type.
	renames = append(renames, scopeType+"$", "", scopeType+"/", "")
	for _, state := range o.states {
		switch {
		case state.Type == resource.RootStackType:
			renames = append(renames, string(resource.NewURN(state.URN.Stack(), state.URN.Project(), "", scopeType, "scope")), string(state.URN))
			for name, value := range state.Outputs {
				export, err := stack.SerializePropertyValue(context.Background(), secretAsAWhole(value), config.NopEncrypter, true)
				if err != nil {
					return nil, err
				}
				add("export "+string(name), export)
			}
		case !isWrapping(state.URN):
			if state.Type.Package() == "pulumi" && uuid.Validate(string(state.ID)) == nil {
				renames = append(renames, string(state.ID), "(an ID that the engine drew)")
			}
			if o.nested && !strings.Contains(string(state.URN), scopeType+"$") && !providers.IsDefaultProvider(state.URN) {
				add(faultPrefix+"of escaping the scope", state.URN)
			}
			fields, err := fieldsOf(state)
			if err != nil {
				return nil, err
			}
			for name, value := range fields {
				add(name+" of "+string(state.URN), value)
			}
		}
	}
	for _, event := range o.events {
		switch payload := event.Payload().(type) {
		case engine.ResourcePreEventPayload:
			if step := payload.Metadata; !isWrapping(step.URN) {
				add("steps of "+string(step.URN), step.Op)
			}
		case engine.PolicyViolationEventPayload:
			add(faultPrefix+"against "+payload.PolicyName+" by "+string(payload.ResourceURN), payload.Message)
		case engine.DiagEventPayload:
			if urn := payload.URN; payload.Severity == diag.Error && urn.IsValid() && urn.Type() != resource.RootStackType && !isWrapping(urn) {
				// The other lines may hold a stack trace.
				firstLine, _, _ := strings.Cut(payload.Message, "\n")
				add(faultPrefix+"of "+string(urn), firstLine)
			}
		}
	}
	// Hooks show that they ran by writing these.
	files, _ := filepath.Glob(filepath.Join(o.dir, "hook*"))
	for _, path := range files {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		add("file "+path, string(content))
	}

	rename, texts := strings.NewReplacer(renames...), map[string]string{}
	for subject, values := range facts {
		text, err := json.Marshal(values)
		if err != nil {
			return nil, err
		}
		texts[rename.Replace(subject)] = rename.Replace(string(text))
	}
	return texts, nil
}

// fieldsOf gives all that a checkpoint holds of a resource, but for when and where it was declared.
func fieldsOf(state *pkgresource.State) (map[string]any, error) {
	stored, _, err := stack.SerializeResource(context.Background(), state, config.NopEncrypter, true)
	stored.Created, stored.Modified, stored.SourcePosition, stored.StackTrace = nil, nil, "", nil
	stored.Dependencies = slices.Sorted(slices.Values(stored.Dependencies))
	stored.PropertyDependencies = lo.MapValues(stored.PropertyDependencies, func(urns []resource.URN, _ resource.PropertyKey) []resource.URN {
		return slices.Sorted(slices.Values(urns))
	})
	// A URN is the same under the stack as under no parent, and a sub-program has the scope for both.
	if parent := state.Parent; parent.IsValid() && (parent.Type() == resource.RootStackType || component.IsScope(parent)) {
		stored.Parent = ""
	}
	fields := map[string]any{}
	for field, value := range reflect.ValueOf(stored).Fields() {
		isEmpty := (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) && value.Len() == 0
		if !value.IsZero() && !isEmpty {
			fields[field.Name] = value.Interface()
		}
	}
	return fields, err
}

// secretAsAWhole is how a component gives an export with a secret anywhere in it.
func secretAsAWhole(value resource.PropertyValue) resource.PropertyValue {
	if !value.ContainsSecrets() {
		return value
	}
	return resource.MakeSecret(withoutSecrets(value))
}

func withoutSecrets(value resource.PropertyValue) resource.PropertyValue {
	switch {
	case value.IsSecret():
		return withoutSecrets(value.SecretValue().Element)
	case value.IsArray():
		return resource.NewProperty(lo.Map(value.ArrayValue(), func(item resource.PropertyValue, _ int) resource.PropertyValue { return withoutSecrets(item) }))
	case value.IsObject():
		return resource.NewProperty(resource.PropertyMap(lo.MapValues(value.ObjectValue(), func(field resource.PropertyValue, _ resource.PropertyKey) resource.PropertyValue {
			return withoutSecrets(field)
		})))
	}
	return value
}
