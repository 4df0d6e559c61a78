package provider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

const fileType = Name + ":index:File"

var wire = plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, SkipNulls: true}

// field is one property of a File.
type field struct {
	text            string
	unknown, secret bool
}

func readField(value resource.PropertyValue) (f field, ok bool) {
	switch {
	case value.IsSecret():
		f, ok = readField(value.SecretValue().Element)
		f.secret = true
		return f, ok
	case value.IsComputed():
		return field{unknown: true}, true
	case value.IsString():
		return field{text: value.StringValue()}, true
	// YAML passes numbers and booleans where text is expected.
	case value.IsNumber():
		return field{text: strconv.FormatFloat(value.NumberValue(), 'f', -1, 64)}, true
	case value.IsBool():
		return field{text: strconv.FormatBool(value.BoolValue())}, true
	}
	return field{}, false
}

func (f field) value() resource.PropertyValue {
	value := resource.NewProperty(f.text)
	if f.unknown {
		value = resource.MakeComputed(resource.NewProperty(""))
	}
	if f.secret {
		return resource.MakeSecret(value)
	}
	return value
}

// derive returns a field with the given text that is unknown or secret if f is.
func (f field) derive(text string) field {
	f.text = text
	return f
}

type fileInputs struct{ path, content field }

func readFileInputs(encoded *structpb.Struct) (fileInputs, error) {
	values, err := plugin.UnmarshalProperties(encoded, wire)
	var inputs fileInputs
	inputs.path, _ = readField(values["path"])
	inputs.content, _ = readField(values["content"])
	return inputs, err
}

func (in fileInputs) values() resource.PropertyMap {
	return resource.PropertyMap{"path": in.path.value(), "content": in.content.value()}
}

func (in fileInputs) outputs(at file) (*structpb.Struct, error) {
	values := in.values()
	values["absolutePath"] = in.path.derive(at.absolute()).value()
	values["sha256"] = in.content.derive(sha256Hex(in.content.text)).value()
	return plugin.MarshalProperties(values, wire)
}

// id is the path, or a hash of the URN if the path is secret, since an ID is never encrypted.
func (in fileInputs) id(urn resource.URN) string {
	if in.path.secret {
		return "secret-" + sha256Hex(string(urn))[:16]
	}
	return filepath.Clean(in.path.text)
}

func sha256Hex(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func requireFile(urn string) error {
	if kind := resource.URN(urn).Type(); kind != fileType {
		return fmt.Errorf("the %s provider has no custom resource %s, only %s; a Program must be registered as a remote component",
			Name, kind, fileType)
	}
	return nil
}

// Check validates a File.
func (s *Server) Check(_ context.Context, request *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	if err := requireFile(request.Urn); err != nil {
		return nil, err
	}
	values, err := plugin.UnmarshalProperties(request.News, wire)
	if err != nil {
		return nil, err
	}
	response := &pulumirpc.CheckResponse{}
	fail := func(property resource.PropertyKey, reason string) {
		response.Failures = append(response.Failures, &pulumirpc.CheckFailure{Property: string(property), Reason: reason})
	}
	path, hasPath := readField(values["path"])
	content, hasContent := readField(values["content"])
	urn := resource.URN(request.Urn)
	switch {
	case !hasPath:
		fail("path", "path is required, and must be text")
	case path.unknown:
	case !filepath.IsLocal(path.text) || filepath.Clean(path.text) == "." || strings.ContainsRune(path.text, 0):
		fail("path", "path must name a file inside the stack's folder: not absolute, and not leaving it by ..")
	default:
		if owner := s.Files.at(urn, path.text).claim(urn); owner != urn {
			fail("path", fmt.Sprintf("%s has the same path: give each File its own", owner))
		}
	}
	if !hasContent {
		fail("content", "content is required, and must be text")
	}
	for _, key := range values.StableKeys() {
		if key != "path" && key != "content" && !resource.IsInternalPropertyKey(key) {
			fail(key, "a File takes only path and content")
		}
	}
	response.Inputs, err = plugin.MarshalProperties(fileInputs{path, content}.values(), wire)
	return response, err
}

// Diff replaces a File whose path changes, and updates one whose content does.
func (*Server) Diff(_ context.Context, request *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	before, err := readFileInputs(request.Olds)
	if err != nil {
		return nil, err
	}
	after, err := readFileInputs(request.News)
	if err != nil {
		return nil, err
	}
	response := &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE}
	if after.path != before.path {
		response.Diffs = []string{"path"}
	}
	// Replace only if the text differs: a path that only becomes a secret is the same file, which a replacement would
	// delete.
	if after.path.text != before.path.text {
		response.Replaces = []string{"path"}
	}
	if after.content != before.content {
		response.Diffs = append(response.Diffs, "content")
	}
	if len(response.Diffs) > 0 {
		response.Changes = pulumirpc.DiffResponse_DIFF_SOME
	}
	return response, nil
}

func (s *Server) write(urn string, encoded *structpb.Struct, preview bool) (id string, outputs *structpb.Struct, err error) {
	inputs, err := readFileInputs(encoded)
	if err != nil {
		return "", nil, err
	}
	at := s.Files.at(resource.URN(urn), inputs.path.text)
	if !preview {
		if err := at.write(inputs.content.text); err != nil {
			return "", nil, err
		}
		id = inputs.id(resource.URN(urn))
	}
	outputs, err = inputs.outputs(at)
	return id, outputs, err
}

// Create writes a File.
func (s *Server) Create(_ context.Context, request *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	id, outputs, err := s.write(request.Urn, request.Properties, request.Preview)
	return &pulumirpc.CreateResponse{Id: id, Properties: outputs}, err
}

// Update writes a File again.
func (s *Server) Update(_ context.Context, request *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	_, outputs, err := s.write(request.Urn, request.News, request.Preview)
	return &pulumirpc.UpdateResponse{Properties: outputs}, err
}

// Read refreshes a File, or reads or imports one by its path.
func (s *Server) Read(_ context.Context, request *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	if err := requireFile(request.Urn); err != nil {
		return nil, err
	}
	inputs, err := readFileInputs(request.Properties)
	if err != nil {
		return nil, err
	}
	if inputs.path.text == "" {
		inputs.path = field{text: request.Id}
	}
	at := s.Files.at(resource.URN(request.Urn), inputs.path.text)
	content, found, err := at.read()
	if !found {
		return &pulumirpc.ReadResponse{}, err
	}
	inputs.content.text = strings.ToValidUTF8(content, "\uFFFD")
	response := &pulumirpc.ReadResponse{Id: request.Id}
	if response.Properties, err = inputs.outputs(at); err != nil {
		return nil, err
	}
	response.Inputs, err = plugin.MarshalProperties(inputs.values(), wire)
	return response, err
}

// Delete removes a File.
func (s *Server) Delete(_ context.Context, request *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	inputs, err := readFileInputs(request.Properties)
	if err != nil {
		return nil, err
	}
	return &emptypb.Empty{}, s.Files.at(resource.URN(request.Urn), inputs.path.text).remove()
}
