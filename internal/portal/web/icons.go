package web

import "html/template"

// iconPaths are strokes on a grid of 20 by 20.
var iconPaths = map[string]string{
	"catalog":   "M3 3h5.5v5.5H3zM11.5 3H17v5.5h-5.5zM3 11.5h5.5V17H3zM11.5 11.5H17V17h-5.5z",
	"instances": "M10 2.5 17 6v8l-7 3.5L3 14V6zM3 6l7 3.5L17 6M10 9.5v8",
	"approvals": "M10 2.5 16.5 5v5c0 3.5-2.7 6.2-6.5 7.5C6.2 16.2 3.5 13.5 3.5 10V5zM7.3 10l2 2 3.5-4",
	"runs":      "M2.5 10h3l2.5-6 4 12 2.5-6h3",
	"fleet":     "M4 16.5v-6M10 16.5v-13M16 16.5v-9",
	"rollouts":  "M3 5l5 5-5 5M11 5l5 5-5 5",
	"audit":     "M4.5 2.5h11v15h-11zM7.5 6.5h5M7.5 10h5M7.5 13.5h3",
	"tokens":    "M6.5 10a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM9 11l7.5-7.5M14 6l2.5 2.5",
	"health":    "M10 17 3.7 10.5a4 4 0 0 1 6.3-5 4 4 0 0 1 6.3 5z",
	"search":    "M9 3.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM13 13l4 4",
	"lock":      "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3",
	"plus":      "M10 4v12M4 10h12",
	"download":  "M10 3v10M6 9l4 4 4-4M4 17h12",
}

func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d="` + iconPaths[name] + `"/></svg>`)
}
