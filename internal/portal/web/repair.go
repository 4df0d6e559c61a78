package web

import (
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// What an administrator can say of an interrupted create.
const (
	itExists  = "exists"
	itDoesNot = "absent"
)

// pendingCreate is the part of the repair form for one interrupted create.
type pendingCreate struct {
	run.Resource
	Inputs          []valueRow
	Decision, Known control
}

func (req *pageRequest) repairPage() error {
	instance, err := req.instance("manage")
	if err != nil {
		return err
	} else if !instance.Can.Repair {
		return model.Forbidden("Only an administrator may repair an instance, once a run has touched its stack.")
	}
	var creates []pendingCreate
	for _, create := range instance.Undecided.Creates {
		creates = append(creates, pendingCreate{
			Resource: create.Resource, Inputs: propertyRows(create.Inputs),
			Decision: req.control(control{Name: "decision-" + digest(create.URN), Kind: kindCards, Label: "What did you find?", Options: []option{
				{Value: itExists, Label: "It exists", Help: "Import it, under the ID below."},
				{Value: itDoesNot, Label: "It does not exist", Help: "The next deployment creates it."},
				{Label: "Not decided yet"},
			}}),
			Known: req.control(control{Name: "id-" + digest(create.URN), Kind: kindText, Label: "ID of " + create.Name, Hint: "As its provider imports it."}),
		})
	}
	forgettable := []option{{Label: "None"}}
	for _, resource := range instance.Resources {
		forgettable = append(forgettable, option{Value: resource.URN, Label: resource.Name + " (" + kindOf(resource.Type) + ")"})
	}
	return req.render("repair", page{Title: "Repair " + instance.Name, Section: "instances", Data: struct {
		instanceView
		Creates        []pendingCreate
		Import, Forget control
	}{
		instance, creates, req.control(importsControl("One that a deployment failed to create, since it already exists.")),
		req.control(control{Name: "forget", Kind: kindSelect, Label: "Forget a resource", Help: "It leaves the state, and is not deleted.", Options: forgettable}),
	}})
}

func importsControl(help string) control {
	return control{Name: "imports", Kind: kindCode, Label: "Import existing resources", Optional: true, Help: help, Hint: "One on each line, as NAME=ID."}
}

// imports reads an importsControl.
func (req *pageRequest) imports() (map[string]string, error) {
	imports := map[string]string{}
	for _, line := range itemsOf(req.value("imports")) {
		name, id, has := strings.Cut(line, "=")
		if !has {
			return nil, model.Invalid("imports", "Write each line as a resource's name, =, and the ID that it exists under.")
		}
		imports[strings.TrimSpace(name)] = strings.TrimSpace(id)
	}
	return imports, nil
}

func (req *pageRequest) repairRequest() (request model.RepairRequest, err error) {
	instance, err := req.instance("")
	if err != nil {
		return request, err
	}
	if request.Imports, err = req.imports(); err != nil {
		return request, err
	}
	request.Discards, request.Forgets = req.r.PostForm["journal"], lo.Compact([]string{req.value("forget")})
	for _, create := range instance.Undecided.Creates {
		field := "id-" + digest(create.URN)
		switch decision, id := req.value("decision-"+digest(create.URN)), req.value(field); {
		case decision == itDoesNot && id != "":
			return request, model.Invalid(field, "Leave this empty if it does not exist.")
		case decision == itDoesNot:
			request.Discards = append(request.Discards, create.URN)
		case id != "":
			request.Imports[create.URN] = id
		case decision == itExists:
			return request, model.Invalid(field, "Give the ID that it exists under.")
		}
	}
	return request, nil
}

func (req *pageRequest) repair() error {
	request, err := req.repairRequest()
	if err != nil {
		return req.redirectOrShowAgain(err, "", req.repairPage)
	}
	queued, err := req.portal.Repair(req.ctx, req.caller, req.name(), request)
	return req.redirectOrShowAgain(err, runPath(queued.ID), req.repairPage)
}

func (req *pageRequest) repairDrift() error {
	queued, err := req.portal.Change(req.ctx, req.caller, req.name(), model.ChangeRequest{RepairDrift: true, RequestOptions: req.previewOptions()})
	return req.redirectOrShowAgain(err, runPath(queued.ID), req.instancePage)
}
