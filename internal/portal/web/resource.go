package web

import (
	"net/url"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func resourcePath(instancePath, urn string) string {
	return instancePath + "/resource?" + url.Values{"resource": {urn}}.Encode()
}

func (req *pageRequest) resourcePage() error {
	instance, err := req.instance("")
	if err != nil {
		return err
	}
	resource, err := req.portal.Resource(req.ctx, req.caller, req.name(), req.value("resource"))
	if err != nil {
		return err
	}
	return req.render("resource", page{Title: resource.Name + " in " + instance.Name, Section: "instances", Data: struct {
		Instance instanceView
		model.InstanceResource
		InputRows, OutputRows []valueRow
	}{instance, resource, propertyRows(resource.Inputs), propertyRows(resource.Outputs)}})
}

func (req *pageRequest) replace() error {
	queued, err := req.portal.Change(req.ctx, req.caller, req.name(), model.ChangeRequest{Replace: []string{req.value("resource")}, RequestOptions: req.previewOptions()})
	return req.redirectOrShowAgain(err, runPath(queued.ID), req.resourcePage)
}
