package web

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
)

// formWith returns what a browser would send for an item after prepareForPage.
func formWith(it *item, form url.Values) url.Values {
	form[typeOf+it.Name], form[keyOf+it.Name], form[it.Name], form[rowsOf+it.Name] = []string{it.Type}, []string{it.Key}, []string{it.Text}, []string{it.IDs()}
	for _, row := range it.Items {
		formWith(row, form)
	}
	return form
}

func edited(kind, text string, edits ...map[string]string) (string, string) {
	it := itemOf(catalog.Field{Type: kind}, text)
	for _, edit := range edits {
		it.prepareForPage("x", "X", "", false)
		form := formWith(it, url.Values{})
		for name, value := range edit {
			form.Set(name, value)
		}
		it = postedItem(form, "x", "")
	}
	return it.toJSON()
}

func TestRowsGiveBackWhatTheyWereGiven(t *testing.T) {
	for text, kind := range map[string]string{
		`["a&b"," padded ","two\nlines","007","[1]"]`: "array",
		`[9007199254740993,1.50,true,null]`:           "array",
		`[{"port":80,"tags":["a"]},{"port":443}]`:     "array",
		`{"z":"last","app.io/name":"","a":{"b":[]}}`:  "object",
	} {
		spelt, problem := edited(kind, text, nil)
		assert.Equal(t, []string{text, ""}, []string{spelt, problem})
	}
}

func TestRowsAreAddedRemovedAndChecked(t *testing.T) {
	type edit = map[string]string
	for want, got := range map[string]func() (string, string){
		`["b"]`: func() (string, string) { return edited("array", `["a","b"]`, edit{"drop": "x/0"}) },
		`[]`:    func() (string, string) { return edited("array", `["a"]`, edit{"x/0": " ", "add": "x"}) },
		`[{"port":80},{"port":443}]`: func() (string, string) {
			return edited("array", `[{"port":80}]`, edit{"add": "x"}, edit{"x/1/0": "443"})
		},
		`{"n":3}`: func() (string, string) {
			return edited("object", "", edit{"key:x/0": "n", "x/0": " 3", "type:x/0": "number"})
		},
		"same name": func() (string, string) { return edited("object", `{"a":"1","b":"2"}`, edit{"key:x/1": "a"}) },
		"no name":   func() (string, string) { return edited("object", "", edit{"x/0": "orphan"}) },
		"a number":  func() (string, string) { return edited("array", `[1]`, edit{"x/0": "one"}) },
	} {
		if text, problem := got(); problem != "" {
			assert.Contains(t, problem, want)
		} else {
			assert.Equal(t, want, text)
		}
	}
}
