package web

import (
	"cmp"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func (v *visit) changeForm() (form model.ChangeForm, from int, err error) {
	if from, err = v.number("from"); err == nil {
		form, err = v.portal.ChangeForm(v.ctx, v.caller, v.name(), model.ChangeQuery{Version: v.value("version"), From: from})
	}
	return form, from, err
}

func (v *visit) editPage() error {
	form, from, err := v.changeForm()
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
	// The base moves on only with a refusal, which tells of the edit that came between.
	if base, _ := v.number("base"); base != 0 && v.isReshaping() {
		data.Base = base
	}
	data.Choice = v.judged(control{
		Name: "version", Kind: kindSelect, Label: "Version", Value: form.Version, Reshapes: true,
		Options: versionOptions(form.Versions, form.Version, form.Instance.Version, "current"), Was: digest(form.Version),
	})
	if v.r.PostForm.Has(wasInput + "version") {
		data.Choice.Was = v.value(wasInput + "version")
	} else if v.value("version") != "" {
		data.Choice.Was = "chosen"
	}
	data.Parameters = v.parameterControls(parametersOfEdit(form))
	for _, field := range form.Fields {
		if slices.Contains(form.TakesUp, field.Key) {
			data.TakenUp = append(data.TakenUp, field.Label)
		}
	}
	v.keepInHistory()
	return v.render("edit", page{Title: "Edit " + form.Instance.Name, Section: "instances", Data: data})
}

func (v *visit) edit() error {
	// Like a parameter, a version that nobody touched follows a colleague's upgrade.
	if digest(v.value("version")) == v.value(wasInput+"version") {
		v.r.Form.Del("version")
		v.r.PostForm.Del(wasInput + "version")
	}
	if v.isReshaping() {
		return v.editPage()
	}
	form, from, err := v.changeForm()
	if err != nil {
		return err
	}
	request := model.ChangeRequest{Version: v.value("version"), From: cmp.Or(from, form.Start), Asking: v.previewing()}
	if request.Base, err = v.number("base"); err != nil {
		return err
	}
	if request.Values, request.Unset, err = v.parameterValues(parametersOfEdit(form)); err != nil {
		return v.proceed(err, "", v.editPage)
	}
	queued, err := v.portal.Change(v.ctx, v.caller, v.name(), request)
	return v.proceed(err, runPath(queued.ID), v.editPage)
}

// retry previews first: the run may have failed for wanting to remove more than its own preview showed.
func (v *visit) retry() error {
	from, fromErr := v.number("from")
	failed, err := v.number("run")
	if err := cmp.Or(fromErr, err); err != nil {
		return err
	}
	queued, err := v.portal.Change(v.ctx, v.caller, v.name(), model.ChangeRequest{From: from, Retry: int64(failed), Asking: v.previewing()})
	return v.proceed(err, runPath(queued.ID), v.instancePage)
}
