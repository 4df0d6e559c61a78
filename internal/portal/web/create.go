package web

import (
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// createForm is the form for a new instance.
type createForm struct {
	model.TemplateDetail
	Adopting bool
	// CopyOf names the instance that the form was filled in from.
	CopyOf string
	// Hidden are the choices that have only one option.
	Hidden, Basics, Stack, Parameters, Existing []control
}

var approvalWords = map[catalog.Approval]string{
	catalog.Always:      "Every change needs approval.",
	catalog.Destructive: "Replacing or deleting needs approval.",
}

func (req *pageRequest) createPage() error {
	if req.r.Method == http.MethodGet && req.value("copy") != "" {
		copied, err := req.portal.Copy(req.ctx, req.caller, req.value("copy"), model.TemplateQuery{Version: req.value("version"), Team: req.value("team"), Target: req.value("target")})
		if err != nil {
			return err
		}
		req.refill(url.Values{"version": {copied.Version}, "team": {copied.Team}, "target": {copied.Target}}, copied.Parameters)
	}
	return req.showCreateForm(false)
}

// refill enters values as if they had been typed.
func (req *pageRequest) refill(basics url.Values, parameters map[string]string) {
	req.r.PostForm = basics
	for key, text := range parameters {
		req.r.PostForm.Set(plainInput+key, text)
	}
	maps.Copy(req.r.Form, req.r.PostForm)
}

func (req *pageRequest) adoptPage() error {
	if !req.caller.Admin {
		return &model.Error{Status: http.StatusForbidden, Message: "Only an administrator may adopt a stack."}
	}
	if req.r.Method == http.MethodGet && req.value("after") != "" {
		if err := req.refillAdoption(); err != nil {
			return err
		}
	}
	return req.showCreateForm(true)
}

// refillAdoption fills in the form from an earlier adoption, except for its secrets.
func (req *pageRequest) refillAdoption() error {
	id, err := req.number("after")
	if err != nil {
		return err
	}
	earlier, err := req.portal.Run(req.ctx, req.caller, int64(id))
	if err != nil {
		return err
	}
	instance, err := req.portal.Instance(req.ctx, req.caller, earlier.InstanceID)
	if err != nil {
		return err
	}
	req.refill(url.Values{
		"name": {instance.Name}, "stack": {path.Join(instance.Organization, instance.Stack)},
		"version": {earlier.Version}, "team": {instance.Team}, "target": {instance.Target},
	}, lo.OmitByKeys(earlier.Asked.Parameters, slices.Concat(earlier.Asked.Secrets, lo.Keys(earlier.Asked.Links))))
	for key, name := range earlier.Asked.Links {
		req.r.PostForm.Set(linkInput+key, name)
	}
	return nil
}

func (req *pageRequest) showCreateForm(adopting bool) error {
	detail, err := req.template()
	if err != nil {
		return err
	}
	if detail.Target == "" {
		return &model.Error{Status: http.StatusForbidden, Message: whyCannotCreate(detail)}
	}
	form := createForm{TemplateDetail: detail, Adopting: adopting}
	form.Basics = []control{req.control(control{
		Name: "name", Kind: kindText, Label: "Name", Required: true, Pattern: model.NamePattern,
		Hint: "Up to 40 lower-case letters, digits and hyphens. It cannot be changed later.",
	})}
	for _, choice := range []control{
		{Name: "version", Kind: kindSelect, Label: "Version", Value: detail.Version, Options: versionOptions(detail.Versions, detail.Version, detail.Latest, "latest")},
		{Name: "team", Kind: kindSelect, Label: "Team", Help: "Its members see and manage the instance.", Value: detail.Team, Options: optionsOf(detail.Teams)},
		{Name: "target", Kind: kindCards, Label: "Target", Value: detail.Target, Options: targetOptions(detail.Targets)},
	} {
		// Show a choice with only one option if that option has help text, as a target may.
		if choice.Reshapes = true; len(choice.Options) > 1 || choice.Options[0].Help != "" {
			form.Basics = append(form.Basics, req.withError(choice))
		} else {
			form.Hidden = append(form.Hidden, choice)
		}
	}
	if target := chosenTarget(detail); target.Lifetime != "" {
		form.Basics = append(form.Basics, req.control(lifetimeControl(target, adopting)))
	}
	title := "Create from " + detail.Title
	if adopting {
		title, form.Stack = "Adopt a stack as "+detail.Title, []control{
			req.control(control{Name: "stack", Kind: kindText, Label: "Stack", Required: true, Placeholder: "project/stack", Help: "It must be on the target's backend."}),
			req.control(control{Name: "passphrase", Kind: kindPassword, Label: "Passphrase", Optional: true, Secret: true, Help: "The stack's, if it has one."}),
		}
	}
	form.Parameters = req.parameterControls(parametersOfCreate(detail))
	form.CopyOf = req.value("copy")
	if req.caller.Admin && !adopting {
		form.Existing = []control{req.control(importsControl("The instance takes these over in place of creating them, and destroying it deletes them."))}
	}
	req.keepInHistory()
	return req.render("create", page{Title: title, Section: "catalog", Data: form})
}

func whyCannotCreate(detail model.TemplateDetail) string {
	if detail.Team == "" {
		return "You do not have the right to create in any team that " + detail.Name + " is offered to. Ask the platform team for it."
	}
	return "No target is open to team " + detail.Team + " for " + detail.Name + ". Ask the platform team for one."
}

func chosenTarget(detail model.TemplateDetail) model.Target {
	for _, target := range detail.Targets {
		if target.Name == detail.Target {
			return target
		}
	}
	return model.Target{}
}

func lifetimeControl(target model.Target, adopting bool) control {
	c := control{
		Name: "lifetime", Kind: kindText, Label: "Lifetime", Placeholder: target.Lifetime,
		Help: "It is destroyed after this time, unless someone extends it.", Hint: "Such as 8h or 2d, and at most " + target.MaxLifetime + ".",
	}
	if adopting {
		c.Placeholder, c.Optional = "For ever", true
	}
	return c
}

// versionOptions leaves out deprecated versions other than chosen, and adds note to the label of noted.
func versionOptions(versions []catalog.Version, chosen, noted, note string) (options []option) {
	for _, version := range versions {
		switch {
		case version.Name == noted:
			options = append(options, option{Value: version.Name, Label: version.Name + " (" + note + ")"})
		case !version.Deprecated:
			options = append(options, option{Value: version.Name, Label: version.Name})
		case version.Name == chosen:
			options = append(options, option{Value: version.Name, Label: version.Name + " (deprecated)"})
		}
	}
	return including(options, chosen)
}

func targetOptions(targets []model.Target) (options []option) {
	for _, target := range targets {
		notes := []string{approvalWords[target.Approval]}
		if target.Description != "" {
			notes = append([]string{strings.TrimSuffix(target.Description, ".") + "."}, notes...)
		}
		if target.Protects {
			notes = append(notes, "Instances are protected.")
		}
		if target.Lifetime != "" {
			notes = append(notes, "Instances expire after "+target.Lifetime+".")
		}
		options = append(options, option{Value: target.Name, Label: target.Name, Help: strings.TrimSpace(strings.Join(notes, " "))})
	}
	return options
}

// isReshaping reports whether the form was sent only to be drawn again: for other choices, or with a row added or removed.
func (req *pageRequest) isReshaping() bool {
	return req.value("intent") == "reshape" || req.r.PostForm.Has(addButton) || req.r.PostForm.Has(dropButton)
}

func (req *pageRequest) createRequest() (model.CreateRequest, error) {
	detail, err := req.template()
	if err != nil {
		return model.CreateRequest{}, err
	}
	request := model.CreateRequest{
		CopyOf:   req.value("copy"),
		Template: req.name(), Name: req.value("name"), Version: req.value("version"), Team: req.value("team"), Target: req.value("target"),
		RequestOptions: model.RequestOptions{Preview: req.value("intent") != "deploy", RequestKey: req.requestKey()},
	}
	// Without JavaScript, the form may still have the lifetime input of a target that was chosen earlier.
	if chosenTarget(detail).Lifetime != "" {
		request.Lifetime = req.value("lifetime")
	}
	request.Values, _, err = req.parameterValues(parametersOfCreate(detail))
	return request, err
}

func (req *pageRequest) create() error {
	if req.isReshaping() {
		return req.createPage()
	}
	request, err := req.createRequest()
	if err == nil {
		request.Imports, err = req.imports()
	}
	if err != nil {
		return req.redirectOrShowAgain(err, "", req.createPage)
	}
	queued, err := req.portal.Create(req.ctx, req.caller, request)
	return req.redirectOrShowAgain(err, runPath(queued.ID), req.createPage)
}

func (req *pageRequest) adopt() error {
	if req.isReshaping() || !req.caller.Admin {
		return req.adoptPage()
	}
	request, err := req.createRequest()
	if err != nil {
		return req.redirectOrShowAgain(err, "", req.adoptPage)
	}
	queued, err := req.portal.Adopt(req.ctx, req.caller, model.AdoptRequest{CreateRequest: request, Stack: req.value("stack"), Passphrase: req.r.PostForm.Get("passphrase")})
	return req.redirectOrShowAgain(err, runPath(queued.ID), req.adoptPage)
}
