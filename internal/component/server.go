package component

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// handler answers a callback from the engine.
type handler func(ctx context.Context, request []byte) (proto.Message, error)

// server is one proxy's listener on loopback, its callbacks and its connections.
type server struct {
	pulumirpc.UnimplementedCallbacksServer
	address string
	grpc    *grpc.Server

	// peers are closed with the server.
	peers connections

	mu       sync.Mutex
	handlers map[string]handler
}

func newServer() *server {
	return &server{handlers: map[string]handler{}}
}

func (s *server) start(register func(*grpc.Server), options ...grpc.ServerOption) error {
	handle, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Options: options, Init: func(server *grpc.Server) error {
		s.grpc = server
		pulumirpc.RegisterCallbacksServer(server, s)
		register(server)
		return nil
	}})
	s.address = fmt.Sprintf("127.0.0.1:%d", handle.Port)
	return err
}

func (s *server) close() {
	s.grpc.Stop()
	s.peers.close()
}

// callback registers handle, and returns the reference by which the engine can call it.
func (s *server) callback(handle handler) *pulumirpc.Callback {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := strconv.Itoa(len(s.handlers))
	s.handlers[token] = handle
	return &pulumirpc.Callback{Target: s.address, Token: token, AcceptsByteString: true}
}

func (s *server) Invoke(ctx context.Context, request *pulumirpc.CallbackInvokeRequest) (*pulumirpc.CallbackInvokeResponse, error) {
	s.mu.Lock()
	handle := s.handlers[request.Token]
	s.mu.Unlock()
	if handle == nil {
		return nil, fmt.Errorf("no callback %q", request.Token)
	}
	answer, err := handle(ctx, request.Request)
	if err != nil {
		return nil, err
	}
	encoded, err := proto.Marshal(answer)
	return &pulumirpc.CallbackInvokeResponse{Response: encoded}, err
}

// call invokes a callback of the sub-program.
func (s *server) call(ctx context.Context, callback *pulumirpc.Callback, request, response proto.Message) error {
	encoded, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	return s.callEncoded(ctx, callback, encoded, response)
}

func (s *server) callEncoded(ctx context.Context, callback *pulumirpc.Callback, encoded []byte, response proto.Message) error {
	conn, err := s.peers.dial(callback.Target)
	if err != nil {
		return err
	}
	answer, err := pulumirpc.NewCallbacksClient(conn).Invoke(ctx, &pulumirpc.CallbackInvokeRequest{Token: callback.Token, Request: encoded})
	if err != nil {
		return err
	}
	return proto.Unmarshal(answer.Response, response)
}

// connections keeps one gRPC connection for each address.
type connections struct {
	mu        sync.Mutex
	byAddress map[string]*grpc.ClientConn
}

func (c *connections) dial(address string) (*grpc.ClientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byAddress[address] == nil {
		conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), rpcutil.GrpcChannelOptions(),
			grpc.WithChainUnaryInterceptor(passOnReported))
		if err != nil {
			return nil, err
		}
		if c.byAddress == nil {
			c.byAddress = map[string]*grpc.ClientConn{}
		}
		c.byAddress[address] = conn
	}
	return c.byAddress[address], nil
}

// passOnReported tells the caller of a proxy that the engine has reported a failure, so that its SDK does not add a second error.
func passOnReported(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	var trailer metadata.MD
	err := invoke(ctx, method, request, reply, conn, append(options, grpc.Trailer(&trailer))...)
	if reported := trailer.Get(plugin.ErrorAlreadyReportedTrailer); len(reported) > 0 {
		// This fails harmlessly if the call is not made for a caller of the proxy.
		_ = grpc.SetTrailer(ctx, metadata.MD{plugin.ErrorAlreadyReportedTrailer: reported})
	}
	return err
}

func (c *connections) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.byAddress {
		_ = conn.Close()
	}
}
