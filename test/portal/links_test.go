package portal_test

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func linksOutlastAKill(t *testing.T, database newDatabase) {
	w := withSite(t, database, probed)
	w.WriteCatalog(`templates:
  - {name: site, source: "$REPO//site"}
  - {name: middle, source: "$REPO//site", parameters: {title: {link: {template: site, output: title}}}}
  - {name: last, source: "$REPO//site", parameters: {title: {link: {template: middle, output: title}}}}`)
	w.Serve("--lease", "2s")
	ctx := t.Context()
	w.AwaitSuccess(w.Order(creation("first", nil)))
	w.AwaitSuccess(w.Order(model.CreateRequest{Template: "middle", Name: "second", Values: model.Values{Links: values{"title": "first"}}}))
	w.AwaitSuccess(w.Order(model.CreateRequest{Template: "last", Name: "third", Values: model.Values{Links: values{"title": "second"}}}))
	require.Equal(t, []string{"second"}, lo.Must(w.Template(ctx, "last", model.TemplateQuery{})).Linkable["title"])

	request := edit(values{"title": "passed on"})
	request.Preview = true
	preview := w.Await(w.Edit("first", request), model.RunAwaitingConfirmation)
	require.Contains(t, *preview.Consumers[1].Steps[0].Diffs[0].New, "passed on")
	lo.Must(w.Confirm(ctx, preview.ID))
	w.AwaitSuccess(preview.Run)
	w.Server.Kill()
	w.Server.Restart()

	done := lo.Must(w.Until(ctx, preview.ID, func(r model.RunDetail) bool { return !r.Consumers[1].Active }))
	require.EqualValues(t, model.RunSucceeded, done.Consumers[1].Status, done.Consumers)
	require.Equal(t, files{"page.txt": "one passed on"}, w.FilesOf("third"))
	require.Equal(t, []string{"first", "third"}, []string{w.Show("second").Uses[0].Instance, w.Show("second").UsedBy[0].Instance})
}
