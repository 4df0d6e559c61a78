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

// orderForm is the form for a new instance.
type orderForm struct {
	model.TemplateDetail
	Adopting bool
	// CopyOf names the instance that it was filled in from.
	CopyOf string
	// Hidden are the choices that have only one option.
	Hidden, Basics, Stack, Parameters, Existing []control
}

var approvalWords = map[catalog.Approval]string{
	catalog.Always:      "Every change needs approval.",
	catalog.Destructive: "Replacing or deleting needs approval.",
}

func (v *visit) createPage() error {
	if v.r.Method == http.MethodGet && v.value("copy") != "" {
		order, err := v.portal.Copy(v.ctx, v.caller, v.value("copy"), model.TemplateQuery{Version: v.value("version"), Team: v.value("team"), Target: v.value("target")})
		if err != nil {
			return err
		}
		v.refill(url.Values{"version": {order.Version}, "team": {order.Team}, "target": {order.Target}}, order.Parameters)
	}
	return v.orderPage(false)
}

// refill enters values as if they had been typed.
func (v *visit) refill(basics url.Values, parameters map[string]string) {
	v.r.PostForm = basics
	for key, text := range parameters {
		v.r.PostForm.Set(plainInput+key, text)
	}
	maps.Copy(v.r.Form, v.r.PostForm)
}

func (v *visit) adoptPage() error {
	if !v.caller.Admin {
		return &model.Error{Status: http.StatusForbidden, Message: "Only an administrator may adopt a stack."}
	}
	if v.r.Method == http.MethodGet && v.value("after") != "" {
		if err := v.refillAdoption(); err != nil {
			return err
		}
	}
	return v.orderPage(true)
}

// refillAdoption enters what an earlier adoption asked for, but for its secrets.
func (v *visit) refillAdoption() error {
	id, err := v.number("after")
	if err != nil {
		return err
	}
	earlier, err := v.portal.Run(v.ctx, v.caller, int64(id))
	if err != nil {
		return err
	}
	instance, err := v.portal.Instance(v.ctx, v.caller, earlier.InstanceID)
	if err != nil {
		return err
	}
	v.refill(url.Values{
		"name": {instance.Name}, "stack": {path.Join(instance.Organization, instance.Stack)},
		"version": {earlier.Version}, "team": {instance.Team}, "target": {instance.Target},
	}, lo.OmitByKeys(earlier.Asked.Parameters, slices.Concat(earlier.Asked.Secrets, lo.Keys(earlier.Asked.Links))))
	for key, name := range earlier.Asked.Links {
		v.r.PostForm.Set(linkInput+key, name)
	}
	return nil
}

func (v *visit) orderPage(adopting bool) error {
	detail, err := v.template()
	if err != nil {
		return err
	}
	if detail.Target == "" {
		return &model.Error{Status: http.StatusForbidden, Message: whyNotOrderable(detail)}
	}
	form := orderForm{TemplateDetail: detail, Adopting: adopting}
	form.Basics = []control{v.control(control{
		Name: "name", Kind: kindText, Label: "Name", Required: true, Pattern: model.NamePattern,
		Hint: "Up to 40 lower-case letters, digits and hyphens. It cannot be changed later.",
	})}
	for _, choice := range []control{
		{Name: "version", Kind: kindSelect, Label: "Version", Value: detail.Version, Options: versionOptions(detail.Versions, detail.Version, detail.Latest, "latest")},
		{Name: "team", Kind: kindSelect, Label: "Team", Help: "Its members see and manage the instance.", Value: detail.Team, Options: optionsOf(detail.Teams)},
		{Name: "target", Kind: kindCards, Label: "Target", Value: detail.Target, Options: targetOptions(detail.Targets)},
	} {
		// A sole target is still worth showing if it has something to say.
		if choice.Reshapes = true; len(choice.Options) > 1 || choice.Options[0].Help != "" {
			form.Basics = append(form.Basics, v.judged(choice))
		} else {
			form.Hidden = append(form.Hidden, choice)
		}
	}
	if target := chosenTarget(detail); target.Lifetime != "" {
		form.Basics = append(form.Basics, v.control(lifetimeControl(target, adopting)))
	}
	title := "Create from " + detail.Title
	if adopting {
		title, form.Stack = "Adopt a stack as "+detail.Title, []control{
			v.control(control{Name: "stack", Kind: kindText, Label: "Stack", Required: true, Placeholder: "project/stack", Help: "It must be on the target's backend."}),
			v.control(control{Name: "passphrase", Kind: kindPassword, Label: "Passphrase", Optional: true, Secret: true, Help: "The stack's, if it has one."}),
		}
	}
	form.Parameters = v.parameterControls(parametersOfOrder(detail))
	form.CopyOf = v.value("copy")
	if v.caller.Admin && !adopting {
		form.Existing = []control{v.control(importsControl("The instance takes these over in place of creating them, and destroying it deletes them."))}
	}
	v.keepInHistory()
	return v.render("create", page{Title: title, Section: "catalog", Data: form})
}

func whyNotOrderable(detail model.TemplateDetail) string {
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

// versionOptions leaves out the deprecated versions but the chosen one, and gives one version a note.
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

// isReshaping reports whether the form was sent only to get the fields that fit its choices.
func (v *visit) isReshaping() bool {
	return v.value("intent") == "reshape" || v.r.PostForm.Has(addButton) || v.r.PostForm.Has(dropButton)
}

func (v *visit) createRequest() (model.CreateRequest, error) {
	detail, err := v.template()
	if err != nil {
		return model.CreateRequest{}, err
	}
	request := model.CreateRequest{
		CopyOf:   v.value("copy"),
		Template: v.name(), Name: v.value("name"), Version: v.value("version"), Team: v.value("team"), Target: v.value("target"),
		Asking: model.Asking{Preview: v.value("intent") != "deploy", RequestKey: v.requestKey()},
	}
	// Without the script, the form may still have the input of a target that was chosen before.
	if chosenTarget(detail).Lifetime != "" {
		request.Lifetime = v.value("lifetime")
	}
	request.Values, _, err = v.parameterValues(parametersOfOrder(detail))
	return request, err
}

func (v *visit) create() error {
	if v.isReshaping() {
		return v.createPage()
	}
	request, err := v.createRequest()
	if err == nil {
		request.Imports, err = v.imports()
	}
	if err != nil {
		return v.proceed(err, "", v.createPage)
	}
	queued, err := v.portal.Create(v.ctx, v.caller, request)
	return v.proceed(err, runPath(queued.ID), v.createPage)
}

func (v *visit) adopt() error {
	if v.isReshaping() || !v.caller.Admin {
		return v.adoptPage()
	}
	request, err := v.createRequest()
	if err != nil {
		return v.proceed(err, "", v.adoptPage)
	}
	queued, err := v.portal.Adopt(v.ctx, v.caller, model.AdoptRequest{CreateRequest: request, Stack: v.value("stack"), Passphrase: v.r.PostForm.Get("passphrase")})
	return v.proceed(err, runPath(queued.ID), v.adoptPage)
}
