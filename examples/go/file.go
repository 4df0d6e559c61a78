package main

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// File is a file on this machine, from the provider that is built into Stackyard.
type File struct {
	pulumi.CustomResourceState

	AbsolutePath pulumi.StringOutput `pulumi:"absolutePath"`
}

func newFile(ctx *pulumi.Context, name, path, content string) (*File, error) {
	var file File
	inputs := pulumi.Map{"path": pulumi.String(path), "content": pulumi.String(content)}
	return &file, ctx.RegisterResource("stackyard:index:File", name, inputs, &file)
}
