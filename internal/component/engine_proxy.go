package component

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// engineProxy forwards a program's calls to the engine. The types that embed it override some of them.
type engineProxy struct {
	pulumirpc.UnimplementedEngineServer
	engine pulumirpc.EngineClient
}

func (p engineProxy) SetRootResource(ctx context.Context, request *pulumirpc.SetRootResourceRequest) (*pulumirpc.SetRootResourceResponse, error) {
	return p.engine.SetRootResource(ctx, request)
}

func (p engineProxy) GetRootResource(ctx context.Context, request *pulumirpc.GetRootResourceRequest) (*pulumirpc.GetRootResourceResponse, error) {
	return p.engine.GetRootResource(ctx, request)
}

func (p engineProxy) StartDebugging(ctx context.Context, request *pulumirpc.StartDebuggingRequest) (*emptypb.Empty, error) {
	return p.engine.StartDebugging(ctx, request)
}

func (p engineProxy) RequirePulumiVersion(
	ctx context.Context, request *pulumirpc.RequirePulumiVersionRequest,
) (*pulumirpc.RequirePulumiVersionResponse, error) {
	return p.engine.RequirePulumiVersion(ctx, request)
}

// scopeEngine is the engine that a sub-program sees.
type scopeEngine struct {
	engineProxy
	sub *subProgram
}

func (e scopeEngine) Log(ctx context.Context, request *pulumirpc.LogRequest) (*emptypb.Empty, error) {
	if scope := e.scope(); request.Urn == "" || request.Urn == scope {
		request.Urn = string(e.sub.outer)
	}
	if e.sub.process.hasStarted() {
		request.Message = e.sub.config.mask(request.Message)
	}
	return e.engine.Log(ctx, request)
}

// SetRootResource is not forwarded: the engine has one slot, which is the root program's.
func (scopeEngine) SetRootResource(context.Context, *pulumirpc.SetRootResourceRequest) (*pulumirpc.SetRootResourceResponse, error) {
	return &pulumirpc.SetRootResourceResponse{}, nil
}

func (e scopeEngine) GetRootResource(context.Context, *pulumirpc.GetRootResourceRequest) (*pulumirpc.GetRootResourceResponse, error) {
	return &pulumirpc.GetRootResourceResponse{Urn: e.scope()}, nil
}

// scope is empty until the program starts. A language plugin may log before that.
func (e scopeEngine) scope() string {
	if !e.sub.process.hasStarted() {
		return ""
	}
	return string(e.sub.scope)
}

// LogSink is a diag.Sink that sends its messages to an engine, without the secrets that this process knows of.
type LogSink struct {
	Engine pulumirpc.EngineClient
	// URN is the default resource of a message. It may be empty.
	URN resource.URN
	// Ephemeral messages show only while they are current.
	Ephemeral bool

	// config, if set, is that of the sub-program whose output this is. Its secrets are masked.
	config *subProgramConfig
}

var severities = map[diag.Severity]pulumirpc.LogSeverity{
	diag.Debug: pulumirpc.LogSeverity_DEBUG, diag.Info: pulumirpc.LogSeverity_INFO, diag.Infoerr: pulumirpc.LogSeverity_INFO,
	diag.Warning: pulumirpc.LogSeverity_WARNING, diag.Error: pulumirpc.LogSeverity_ERROR,
}

// Logf sends a message, unless the engine has gone.
func (s *LogSink) Logf(severity diag.Severity, message *diag.Diag, args ...any) {
	text := message.Message
	if !message.Raw {
		text = fmt.Sprintf(text, args...)
	}
	if s.config != nil {
		text = s.config.mask(text)
	}
	_, _ = s.Engine.Log(context.Background(), &pulumirpc.LogRequest{
		Severity: severities[severity], Message: strings.ToValidUTF8(secrecy.Mask(text), "\uFFFD"),
		Urn: string(cmp.Or(message.URN, s.URN)), StreamId: message.StreamID, Ephemeral: s.Ephemeral,
	})
}

// Debugf is Logf for debugging.
func (s *LogSink) Debugf(message *diag.Diag, args ...any) { s.Logf(diag.Debug, message, args...) }

// Infof is Logf for standard output.
func (s *LogSink) Infof(message *diag.Diag, args ...any) { s.Logf(diag.Info, message, args...) }

// Infoerrf is Logf for standard error.
func (s *LogSink) Infoerrf(message *diag.Diag, args ...any) { s.Logf(diag.Infoerr, message, args...) }

// Warningf is Logf for a warning.
func (s *LogSink) Warningf(message *diag.Diag, args ...any) { s.Logf(diag.Warning, message, args...) }

// Errorf is Logf for an error.
func (s *LogSink) Errorf(message *diag.Diag, args ...any) { s.Logf(diag.Error, message, args...) }
