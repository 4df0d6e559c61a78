package component

import (
	"strings"

	"github.com/samber/lo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// placeholderMark is in every part of a placeholder, so that what a program makes from one can be recognised.
const placeholderMark = "unknown7c1e9b04"

// placeholder is the text that a trial gives a program for a config value that is not known yet.
// It is a URL, since that is what programs most often take apart.
const placeholder = "https://" + placeholderMark + ":" + placeholderMark + "@" + placeholderMark + ":1/" + placeholderMark

// readTrialConfig reads the config with a placeholder for each unknown value. One that is declared as more than text fails its check.
func (in *instance) readTrialConfig() (err error) {
	var fill func(*structpb.Value) *structpb.Value
	fill = func(wrapped *structpb.Value) *structpb.Value {
		value, isSecret := unwrap(wrapped)
		if value == nil {
			return textValue(placeholder, isSecret)
		}
		for key, field := range value.GetStructValue().GetFields() {
			value.GetStructValue().Fields[key] = fill(field)
		}
		for i, item := range value.GetListValue().GetValues() {
			value.GetListValue().Values[i] = fill(item)
		}
		return wrapped
	}
	in.config, _, err = readConfig(fill(proto.CloneOf(in.request.Inputs.GetFields()["config"])), in.line.program().Program)
	return err
}

// MaskPlaceholders is for a message of a trial.
func MaskPlaceholders(text string) string {
	return strings.NewReplacer(placeholder, run.UnknownText, placeholderMark, run.UnknownText).Replace(text)
}

func holdsPlaceholder(text string) bool {
	return strings.Contains(strings.ToLower(text), placeholderMark)
}

// hidePlaceholders makes unknown again each value that a program made from one.
func hidePlaceholders(fields *structpb.Struct) {
	edit(fields, func(value *structpb.Value, _ bool) *structpb.Value {
		holds := holdsPlaceholder(value.GetStringValue()) || lo.SomeBy(lo.Keys(value.GetStructValue().GetFields()), holdsPlaceholder)
		eachAsset(value, func(asset map[string]*structpb.Value) {
			holds = holds || holdsPlaceholder(asset["text"].GetStringValue()+asset["path"].GetStringValue()+asset["uri"].GetStringValue())
		})
		if holds {
			return unknown()
		}
		return value
	})
}
