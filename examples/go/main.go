// A web page, as a file on this machine.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		title := config.Require(ctx, "title")
		page, err := newFile(ctx, "page", "index.html", "<!doctype html>\n<h1>"+title+"</h1>\n")
		if err != nil {
			return err
		}
		ctx.Export("page", page.AbsolutePath)
		return nil
	})
}
