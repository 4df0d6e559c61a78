package model

import "github.com/stackyard-dev/stackyard/internal/portal/catalog"

// Latest asks for the newest version that is not deprecated.
const Latest = "latest"

// Template is an entry of the catalog.
type Template struct {
	Name        string            `json:"name"`
	Title       string            `json:"title"`
	Description string            `json:"description,omitempty"`
	Runtime     string            `json:"runtime,omitempty"`
	Tags        []string          `json:"tags,omitempty"`
	Latest      string            `json:"latest,omitempty" doc:"Absent if no version can be ordered"`
	Versions    []catalog.Version `json:"versions" doc:"Newest first"`
	Source      string            `json:"source,omitempty" doc:"For administrators"`
	Problem     string            `json:"problem,omitempty" doc:"For administrators: why the source cannot be read"`
}

// TemplateDetail is one version of a template, with the form for creating an instance of it for one team and target.
type TemplateDetail struct {
	Template
	Version  string          `json:"version"`
	Readme   string          `json:"readme,omitempty" doc:"Markdown"`
	Fields   []catalog.Field `json:"fields"`
	Linkable Linkable        `json:"linkable"`
	Team     string          `json:"team,omitempty" doc:"Absent if the caller may create it for no team"`
	Teams    []string        `json:"teams" doc:"Those for which the caller may create it"`
	Target   string          `json:"target,omitempty"`
	Targets  []Target        `json:"targets" doc:"Those open to that team"`
	Quotas   []Quota         `json:"quotas,omitempty" doc:"Those that it would count against"`
	Full     string          `json:"full,omitempty" doc:"Says which quota leaves that team no room for it on that target"`
}

// Target is a place to deploy to.
type Target struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	Approval    catalog.Approval `json:"approval" enum:"never,always,destructive"`
	Protects    bool             `json:"protects,omitempty" doc:"Its instances are protected by default"`
	Lifetime    string           `json:"lifetime,omitempty" doc:"That of a new instance. Absent where instances do not expire"`
	MaxLifetime string           `json:"maxLifetime,omitempty"`
}

// TemplateQuery selects the version, team and target that a TemplateDetail is for.
// The defaults are the latest version, and the first team and target.
type TemplateQuery struct {
	Version string `query:"version"`
	Team    string `query:"team"`
	Target  string `query:"target"`
}
