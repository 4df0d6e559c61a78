package web

import (
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

var tokenLifetimes = []option{
	{Value: "1d", Label: "1 day"}, {Value: "7d", Label: "7 days"}, {Value: "30d", Label: "30 days"},
	{Value: "90d", Label: "90 days"}, {Value: "365d", Label: "1 year"},
}

func (req *pageRequest) tokensPage() error { return req.showTokens(nil) }

func (req *pageRequest) showTokens(made *model.Token) error {
	tokens, err := req.portal.Auth.Tokens(req.ctx, req.caller)
	if err != nil {
		return err
	}
	controls := []control{
		req.control(control{Name: "name", Kind: kindText, Label: "What it is for", Required: true}),
		req.control(control{Name: "lifetime", Kind: kindSelect, Label: "Expires after", Value: "30d", Options: tokenLifetimes}),
	}
	if req.caller.Admin {
		controls = append(controls, req.control(control{
			Name: "groups", Kind: kindText, Label: "Groups of a service", Optional: true,
			Hint: "With commas between. The token then has their rights, and not yours.",
		}))
	}
	return req.render("tokens", page{Title: "API tokens", Section: "tokens", Data: struct {
		Made     *model.Token
		URL      string
		Items    []model.Token
		Controls []control
	}{made, req.portal.URL(), tokens, controls}})
}

func (req *pageRequest) createToken() error {
	groups := itemsOf(strings.ReplaceAll(req.value("groups"), ",", "\n"))
	token, err := req.portal.Auth.CreateToken(req.ctx, req.caller, model.TokenRequest{
		Name: req.value("name"), Lifetime: req.value("lifetime"), Groups: groups, RequestKey: req.requestKey(),
	})
	if err != nil {
		return req.redirectOrShowAgain(err, "", req.tokensPage)
	}
	// Render the page here, since a redirect could carry the secret only in its URL. Clear the form for the next token.
	clear(req.r.PostForm)
	return req.showTokens(&token)
}

func (req *pageRequest) revokeToken() error {
	return req.redirectOrShowAgain(req.portal.Auth.RevokeToken(req.ctx, req.caller, req.r.PathValue("id")), "/tokens?done=revoked", req.tokensPage)
}
