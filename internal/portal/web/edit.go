package web

import (
	"cmp"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func (req *pageRequest) changeForm() (form model.ChangeForm, from int, err error) {
	if from, err = req.number("from"); err == nil {
		form, err = req.portal.ChangeForm(req.ctx, req.caller, req.name(), model.ChangeQuery{Version: req.value("version"), From: from})
	}
	return form, from, err
}

func (req *pageRequest) editPage() error {
	form, from, err := req.changeForm()
	if err != nil {
		return err
	}
	data := struct {
		model.ChangeForm
		From       int
		TakenUp    []string
		Choice     control
		Parameters []control
	}{ChangeForm: form, From: from}
	// Keep the form's base revision when it is only drawn again.
	// It advances only with the refusal that tells the user of a colleague's edit.
	if base, _ := req.number("base"); base != 0 && req.isReshaping() {
		data.Base = base
	}
	data.Choice = req.withError(control{
		Name: "version", Kind: kindSelect, Label: "Version", Value: form.Version, Reshapes: true,
		Options: versionOptions(form.Versions, form.Version, form.Instance.Version, "current"), Was: digest(form.Version),
	})
	if req.r.PostForm.Has(wasInput + "version") {
		data.Choice.Was = req.value(wasInput + "version")
	} else if req.value("version") != "" {
		data.Choice.Was = "chosen"
	}
	data.Parameters = req.parameterControls(parametersOfEdit(form))
	for _, field := range form.Fields {
		if slices.Contains(form.TakesUp, field.Key) {
			data.TakenUp = append(data.TakenUp, field.Label)
		}
	}
	req.keepInHistory()
	return req.render("edit", page{Title: "Edit " + form.Instance.Name, Section: "instances", Data: data})
}

func (req *pageRequest) edit() error {
	// Ignore a version that the user did not change, as for parameters, so that the edit does not undo a colleague's upgrade.
	if digest(req.value("version")) == req.value(wasInput+"version") {
		req.r.Form.Del("version")
		req.r.PostForm.Del(wasInput + "version")
	}
	if req.isReshaping() {
		return req.editPage()
	}
	form, from, err := req.changeForm()
	if err != nil {
		return err
	}
	request := model.ChangeRequest{Version: req.value("version"), From: cmp.Or(from, form.Start), RequestOptions: req.previewOptions()}
	if request.Base, err = req.number("base"); err != nil {
		return err
	}
	if request.Values, request.Unset, err = req.parameterValues(parametersOfEdit(form)); err != nil {
		return req.redirectOrShowAgain(err, "", req.editPage)
	}
	queued, err := req.portal.Change(req.ctx, req.caller, req.name(), request)
	return req.redirectOrShowAgain(err, runPath(queued.ID), req.editPage)
}

// retry always stops at the preview, since the run may have failed for wanting to remove more than its own preview showed.
func (req *pageRequest) retry() error {
	from, fromErr := req.number("from")
	failed, err := req.number("run")
	if err := cmp.Or(fromErr, err); err != nil {
		return err
	}
	queued, err := req.portal.Change(req.ctx, req.caller, req.name(), model.ChangeRequest{From: from, Retry: int64(failed), RequestOptions: req.previewOptions()})
	return req.redirectOrShowAgain(err, runPath(queued.ID), req.instancePage)
}
