package provider

import (
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/stackyard-dev/stackyard/internal/component"
)

var (
	anyType = schema.TypeSpec{Ref: "pulumi.json#/Any"}
	anyMap  = schema.TypeSpec{Type: "object", AdditionalProperties: &anyType}
)

func text(description string) schema.PropertySpec {
	return schema.PropertySpec{Description: description, TypeSpec: schema.TypeSpec{Type: "string"}}
}

// programResource has the outputs of every sub-program, and no inputs yet.
func programResource(description string) schema.ResourceSpec {
	return schema.ResourceSpec{
		IsComponent: true,
		ObjectTypeSpec: schema.ObjectTypeSpec{
			Description: description,
			Type:        "object",
			Properties: map[string]schema.PropertySpec{
				"outputs":       {TypeSpec: anyMap, Description: "The program's exports."},
				"revision":      text("The commit or the content digest that the source resolved to."),
				"secretOutputs": {TypeSpec: typeSpec("array", "string"), Description: "The names of the exports that are secret."},
			},
			Required: component.OutputNames,
		},
		InputProperties: map[string]schema.PropertySpec{},
	}
}

func ownSchema() schema.PackageSpec {
	program := programResource("Another Pulumi program, as a component.")
	program.InputProperties["source"] = text("Where the program is. A relative path starts from the calling program.")
	program.InputProperties["config"] = schema.PropertySpec{TypeSpec: anyMap, Description: "The program's config."}
	program.RequiredInputs = []string{"source"}
	path, content := text("A relative path inside the stack's own folder."), text("The text of the file.")
	return schema.PackageSpec{
		Name:    Name,
		Version: Version,
		Resources: map[string]schema.ResourceSpec{
			component.ProgramType: program,
			fileType: {
				ObjectTypeSpec: schema.ObjectTypeSpec{
					Description: "A file on this machine, which needs no cloud account.",
					Type:        "object",
					Properties: map[string]schema.PropertySpec{
						"path":         path,
						"content":      content,
						"absolutePath": text("Where the file is."),
						"sha256":       text("The SHA-256 digest of the content, in hexadecimal."),
					},
					Required: []string{"path", "content", "absolutePath", "sha256"},
				},
				InputProperties: map[string]schema.PropertySpec{"path": path, "content": content},
				RequiredInputs:  []string{"path", "content"},
			},
		},
	}
}
