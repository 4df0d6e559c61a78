package web

import (
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func (v *visit) catalogPage() (err error) {
	data := struct {
		Search    string
		Templates []model.Template
		Health    model.Health
	}{Search: v.value("search")}
	data.Templates = v.portal.Templates(v.caller, data.Search)
	if v.caller.Admin {
		if data.Health, err = v.portal.Health(v.ctx, v.caller); err != nil {
			return err
		}
	}
	return v.render("catalog", page{Title: "Catalog", Section: "catalog", Data: data})
}

func (v *visit) template() (model.TemplateDetail, error) {
	query := model.TemplateQuery{Version: v.value("version"), Team: v.value("team"), Target: v.value("target")}
	return v.portal.Template(v.ctx, v.caller, v.name(), query)
}

func (v *visit) templatePage() error {
	detail, err := v.template()
	if err != nil {
		return err
	}
	data := struct {
		model.TemplateDetail
		Shown catalog.Version
	}{TemplateDetail: detail}
	for _, version := range detail.Versions {
		if version.Name == detail.Version {
			data.Shown = version
		}
	}
	return v.render("template", page{Title: detail.Title, Section: "catalog", Data: data})
}

func (v *visit) healthPage() error {
	health, err := v.portal.Health(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render("health", page{Title: "Portal health", Section: "health", Data: struct {
		model.Health
		Templates []model.Template
	}{health, v.portal.Templates(v.caller, "")}})
}
