package conformance

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/emptypb"
)

// transcript is text that several goroutines write.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (w *transcript) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(data)
}

func (w *transcript) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.String()
}

// loggingEngine keeps what a program logs with its test. The suite's engine prints it among that of all the others.
type loggingEngine struct {
	pulumirpc.EngineServer
	output *transcript
}

func (e loggingEngine) Log(ctx context.Context, request *pulumirpc.LogRequest) (*emptypb.Empty, error) {
	if request.Severity != pulumirpc.LogSeverity_DEBUG {
		_, _ = fmt.Fprintln(e.output, request.Message)
	}
	return e.EngineServer.Log(ctx, request)
}

// silence drops what the suite prints. The testing package has its own hold on the real output.
func silence(t *testing.T) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	require.NoError(t, err)
	stdout, stderr := os.Stdout, os.Stderr
	os.Stdout, os.Stderr = null, null
	t.Cleanup(func() {
		os.Stdout, os.Stderr = stdout, stderr
		_ = null.Close()
	})
}
