package state

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	progress "github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// followEventLog returns a path for the display's event log, and passes what is logged there to update.Observe. Pulumi
// Cloud's client offers no other way to see the events of a refresh or a destroy. Calling stop waits for the last
// event.
func followEventLog(update Update) (path string, stop func(), err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lines := json.NewDecoder(reader); ; {
			var logged apitype.EngineEvent
			if lines.Decode(&logged) != nil {
				// A full pipe would stall the update.
				_, _ = io.Copy(io.Discard, reader)
				return
			}
			if event, err := progress.ConvertJSONEvent(logged); err == nil && isObservable(event) {
				update.Observe(event)
			}
		}
	}()
	return fmt.Sprintf("/dev/fd/%d", writer.Fd()), func() {
		_ = writer.Close()
		<-done
		_ = reader.Close()
	}, nil
}

// isObservable reports whether to pass on a logged event. The log drops the flag that hides the steps of default
// providers, so those are recognised by their URNs.
func isObservable(event engine.Event) bool {
	shown := func(urn resource.URN) bool { return !providers.IsDefaultProvider(urn) }
	switch payload := event.Payload().(type) {
	case engine.DiagEventPayload, engine.ResourceOperationFailedPayload:
		return true
	case engine.ResourcePreEventPayload:
		return shown(payload.Metadata.URN)
	case engine.ResourceOutputsEventPayload:
		return shown(payload.Metadata.URN)
	}
	return false
}
