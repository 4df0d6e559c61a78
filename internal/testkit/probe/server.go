package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

// A Server is a file in the folder PROBE_CLOUD. As in a real cloud, each create makes another, under a new ID.
const serverType = "probe:index:Server"

// cloud serves Servers, and leaves all else to the probe.
type cloud struct{ *probe }

func pathOf(id string) string { return filepath.Join(os.Getenv("PROBE_CLOUD"), id) }

// waitAtGate blocks until a testkit.Gate opens, and tells the gate this process's ID.
func waitAtGate(gate string) error {
	if gate == "" {
		return nil
	}
	response, err := http.Get(gate + "?pid=" + strconv.Itoa(os.Getpid()))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// save writes a Server atomically, and then waits at the step's gate.
func save(id string, properties *structpb.Struct) error {
	content, err := properties.MarshalJSON()
	if err != nil {
		return err
	}
	unfinished := filepath.Join(filepath.Dir(os.Getenv("PROBE_CLOUD")), "unfinished-"+id)
	if err := errors.Join(os.WriteFile(unfinished, content, 0o600), os.Rename(unfinished, pathOf(id))); err != nil {
		return err
	}
	return waitAtGate(properties.GetFields()["gate"].GetStringValue())
}

func (c cloud) Diff(ctx context.Context, request *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	if request.Type == serverType && !proto.Equal(request.Olds.GetFields()["zone"], request.News.GetFields()["zone"]) {
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME, Replaces: []string{"zone"}}, nil
	}
	return c.probe.Diff(ctx, request)
}

func (c cloud) Create(ctx context.Context, request *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	if request.Type != serverType {
		return c.probe.Create(ctx, request)
	}
	response := &pulumirpc.CreateResponse{Properties: request.Properties}
	if request.Preview {
		return response, nil
	}
	response.Id = cmp.Or(request.Properties.GetFields()["address"].GetStringValue(), request.Name+"-"+rand.Text()[:8])
	if _, err := os.Stat(pathOf(response.Id)); err == nil {
		return nil, fmt.Errorf("the server %s already exists", response.Id)
	}
	return response, save(response.Id, request.Properties)
}

func (c cloud) Update(ctx context.Context, request *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	if request.Type != serverType {
		return c.probe.Update(ctx, request)
	}
	response := &pulumirpc.UpdateResponse{Properties: request.News}
	if request.Preview {
		return response, nil
	}
	return response, save(request.Id, request.News)
}

func (c cloud) Read(ctx context.Context, request *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	if request.Type != serverType {
		return c.probe.Read(ctx, request)
	}
	content, err := os.ReadFile(pathOf(request.Id))
	if errors.Is(err, fs.ErrNotExist) {
		return &pulumirpc.ReadResponse{}, nil
	}
	found := &structpb.Struct{}
	return &pulumirpc.ReadResponse{Id: request.Id, Properties: found, Inputs: found}, errors.Join(err, found.UnmarshalJSON(content))
}

// Delete fails for a Server that is gone.
func (c cloud) Delete(ctx context.Context, request *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	if request.Type != serverType {
		return c.probe.Delete(ctx, request)
	}
	return &emptypb.Empty{}, os.Remove(pathOf(request.Id))
}
