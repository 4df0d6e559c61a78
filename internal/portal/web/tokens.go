package web

import (
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

var tokenLifetimes = []option{
	{Value: "1d", Label: "1 day"}, {Value: "7d", Label: "7 days"}, {Value: "30d", Label: "30 days"},
	{Value: "90d", Label: "90 days"}, {Value: "365d", Label: "1 year"},
}

func (v *visit) tokensPage() error { return v.showTokens(nil) }

func (v *visit) showTokens(made *model.Token) error {
	tokens, err := v.portal.People.Tokens(v.ctx, v.caller)
	if err != nil {
		return err
	}
	controls := []control{
		v.control(control{Name: "name", Kind: kindText, Label: "What it is for", Required: true}),
		v.control(control{Name: "lifetime", Kind: kindSelect, Label: "Expires after", Value: "30d", Options: tokenLifetimes}),
	}
	if v.caller.Admin {
		controls = append(controls, v.control(control{
			Name: "groups", Kind: kindText, Label: "Groups of a service", Optional: true,
			Hint: "With commas between. The token then has their rights, and not yours.",
		}))
	}
	return v.render("tokens", page{Title: "API tokens", Section: "tokens", Data: struct {
		Made     *model.Token
		URL      string
		Items    []model.Token
		Controls []control
	}{made, v.portal.URL(), tokens, controls}})
}

func (v *visit) createToken() error {
	groups := itemsOf(strings.ReplaceAll(v.value("groups"), ",", "\n"))
	token, err := v.portal.People.CreateToken(v.ctx, v.caller, model.TokenRequest{
		Name: v.value("name"), Lifetime: v.value("lifetime"), Groups: groups, RequestKey: v.requestKey(),
	})
	if err != nil {
		return v.proceed(err, "", v.tokensPage)
	}
	// The page shows the secret itself, which a redirect could carry only in its address.
	clear(v.r.PostForm)
	return v.showTokens(&token)
}

func (v *visit) revokeToken() error {
	return v.proceed(v.portal.People.RevokeToken(v.ctx, v.caller, v.r.PathValue("id")), "/tokens?done=revoked", v.tokensPage)
}
