package source

import (
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestGitOverHTTPWithCredentials(t *testing.T) {
	server := committed(t, project).ServeOverHTTP("SECRET/1")
	helper := func(password string) string {
		return "HOME=" + sourcetest.WriteFiles(t, t.TempDir(), files{
			".gitconfig":       "[credential]\nhelper = store\n",
			".git-credentials": "http://me:" + url.QueryEscape(password) + "@" + server.Host + "\n",
		})
	}
	for name, tc := range map[string]struct {
		userinfo string
		env      []string
		wantErr  string
	}{
		"in the URL":             {userinfo: "me:SECRET%2F1@"},
		"token":                  {env: server.Env},
		"token with a user":      {env: []string{"STACKYARD_GIT_TOKENS=other.test=x, " + server.Host + "=me:SECRET/1"}},
		"forge token":            {env: []string{"GITLAB_TOKEN=SECRET/1", "CI_SERVER_URL=http://" + server.Host}},
		"helper":                 {env: []string{helper("SECRET/1")}},
		"helper, URL has a user": {userinfo: "me@", env: []string{helper("SECRET/1")}},

		"none":                {wantErr: "set STACKYARD_GIT_TOKENS to " + server.Host + "=TOKEN"},
		"none, and no git":    {env: []string{"PATH=" + t.TempDir()}, wantErr: "needs credentials"},
		"for other hosts":     {env: []string{"STACKYARD_GIT_TOKENS=127.0.0.1=SECRET/1", "GITHUB_TOKEN=SECRET/1"}, wantErr: "needs credentials"},
		"wrong in the URL":    {userinfo: "SECRET:SECRET@", wantErr: "refused the credentials from the URL"},
		"wrong token":         {env: []string{"STACKYARD_GIT_TOKENS=" + server.Host + "=SECRET"}, wantErr: "refused the credentials from STACKYARD_GIT_TOKENS"},
		"wrong in the helper": {env: []string{helper("SECRET")}, wantErr: "refused the credentials from git's credential helper"},
		"token with no host":  {env: []string{"STACKYARD_GIT_TOKENS=SECRET=="}, wantErr: "write HOST=TOKEN"},
	} {
		t.Run(name, func(t *testing.T) {
			sourcetest.Setenv(t, tc.env)
			text := strings.Replace(server.URL, "//", "//"+tc.userinfo, 1)
			if tc.wantErr == "" {
				assert.Equal(t, project, readFiles(t, mustFetch(t, newStore(t), text, "").Root))
				return
			}
			message := refusal(t, newStore(t), text, "")
			assert.Contains(t, message, tc.wantErr)
			assert.NotContains(t, message, "SECRET")
		})
	}
}

func TestTokenDoesNotFollowARedirect(t *testing.T) {
	target := committed(t, project).ServeOverHTTP("SECRET")
	front := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+target.Host+r.RequestURI, http.StatusFound)
	})
	text := strings.Replace(front.URL, "//", "//me:SECRET@", 1) + "/acme/infra.git"
	assert.Contains(t, refusal(t, newStore(t), text, ""), "has moved to "+target.Host)
}

func TestExpiredTokenStillReadsAPublicRepository(t *testing.T) {
	backend := committed(t, project).Handler()
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	t.Setenv("STACKYARD_GIT_TOKENS", server.URL+"=expired")
	assert.Equal(t, project, readFiles(t, mustFetch(t, newStore(t), server.URL+"/acme/infra", "").Root))
}

func TestCredentialLookupNeverPrompts(t *testing.T) {
	dir := sourcetest.WriteFiles(t, t.TempDir(), files{"ask": "#!/bin/sh\necho SECRET\n"})
	t.Setenv("GIT_ASKPASS", filepath.Join(dir, "ask"))
	t.Setenv("SSH_ASKPASS", filepath.Join(dir, "ask"))
	assert.Contains(t, refusal(t, newStore(t), committed(t, project).ServeOverHTTP("SECRET").URL, ""), "needs credentials")
}
