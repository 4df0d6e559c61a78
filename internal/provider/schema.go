package provider

import "github.com/pulumi/pulumi/pkg/v3/codegen/schema"

func text(description string) schema.PropertySpec {
	return schema.PropertySpec{Description: description, TypeSpec: schema.TypeSpec{Type: "string"}}
}

func ownSchema() schema.PackageSpec {
	path, content := text("A relative path inside the stack's own folder."), text("The text of the file.")
	return schema.PackageSpec{
		Name:    Name,
		Version: Version,
		Resources: map[string]schema.ResourceSpec{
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
