package outbox

import (
	"encoding/json"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func TestASlackMessageKeepsPeoplesTextAsText(t *testing.T) {
	notice := model.Notice{
		Event: "run.failed", Instance: "db", Team: "shop", Target: "default", URL: "https://portal.test/runs/7", Message: "<!channel> *R&D*",
	}

	assert.JSONEq(t, `{
		"text": "<https://portal.test/runs/7|db> has a failed run (team shop): &lt;!channel&gt; *R&amp;D*",
		"blocks": [
			{"type": "section", "text": {"type": "mrkdwn", "verbatim": true, "text": "<https://portal.test/runs/7|db> has a failed run (team shop)"}},
			{"type": "section", "text": {"type": "plain_text", "emoji": false, "text": "<!channel> *R&D*"}}
		]}`, string(lo.Must(slackMessage(lo.Must(json.Marshal(notice))))))
}
