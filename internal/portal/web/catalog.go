package web

import (
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func (req *pageRequest) catalogPage() (err error) {
	data := struct {
		Search    string
		Templates []model.Template
		Health    model.Health
	}{Search: req.value("search")}
	data.Templates = req.portal.Templates(req.caller, data.Search)
	if req.caller.Admin {
		if data.Health, err = req.portal.Health(req.ctx, req.caller); err != nil {
			return err
		}
	}
	return req.render("catalog", page{Title: "Catalog", Section: "catalog", Data: data})
}

func (req *pageRequest) template() (model.TemplateDetail, error) {
	query := model.TemplateQuery{Version: req.value("version"), Team: req.value("team"), Target: req.value("target")}
	return req.portal.Template(req.ctx, req.caller, req.name(), query)
}

func (req *pageRequest) templatePage() error {
	detail, err := req.template()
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
	return req.render("template", page{Title: detail.Title, Section: "catalog", Data: data})
}

func (req *pageRequest) healthPage() error {
	health, err := req.portal.Health(req.ctx, req.caller)
	if err != nil {
		return err
	}
	return req.render("health", page{Title: "Portal health", Section: "health", Data: struct {
		model.Health
		Templates []model.Template
	}{health, req.portal.Templates(req.caller, "")}})
}
