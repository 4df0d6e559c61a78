package web

import (
	"net/url"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func resourcePath(instancePath, urn string) string {
	return instancePath + "/resource?" + url.Values{"resource": {urn}}.Encode()
}

func (v *visit) resourcePage() error {
	instance, err := v.instance("")
	if err != nil {
		return err
	}
	resource, err := v.portal.Resource(v.ctx, v.caller, v.name(), v.value("resource"))
	if err != nil {
		return err
	}
	return v.render("resource", page{Title: resource.Name + " in " + instance.Name, Section: "instances", Data: struct {
		Instance instanceView
		model.InstanceResource
		InputRows, OutputRows []entry
	}{instance, resource, propertyRows(resource.Inputs), propertyRows(resource.Outputs)}})
}

func (v *visit) replace() error {
	queued, err := v.portal.Change(v.ctx, v.caller, v.name(), model.ChangeRequest{Replace: []string{v.value("resource")}, Asking: v.previewing()})
	return v.proceed(err, runPath(queued.ID), v.resourcePage)
}
