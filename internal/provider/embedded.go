package provider

import (
	"context"
	"net"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
)

const (
	pipeBytes       = 256 << 10
	maxMessageBytes = 400 << 20
)

// embedded is the provider inside our own process. It speaks gRPC through memory, so that it runs the same code as the
// plugin.
type embedded struct {
	plugin.Provider
	server *grpc.Server
	conn   *grpc.ClientConn
}

// Embed serves the provider inside this process.
func (s *Server) Embed(plugins *plugin.Context) (plugin.Provider, error) {
	pipe := bufconn.Listen(pipeBytes)
	conn, err := grpc.NewClient("passthrough:///"+Name,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()), rpcutil.GrpcChannelOptions())
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxMessageBytes))
	pulumirpc.RegisterResourceProviderServer(server, s)
	go func() { _ = server.Serve(pipe) }()
	client := plugin.NewProviderWithClient(plugins, pulumirpc.NewResourceProviderClient(conn), plugins.DisableProviderPreview())
	return embedded{Provider: client, server: server, conn: conn}, nil
}

func (e embedded) Close() error {
	_ = e.conn.Close()
	e.server.Stop()
	return nil
}
