package outbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// slackTextLimit is the most characters that Slack takes in a section.
const slackTextLimit = 3000

var (
	slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	headings     = map[string]string{
		catalog.EventApprovalRequested: "needs approval", catalog.EventApprovalDecided: "has a decision", catalog.EventRunFailed: "has a failed run",
		catalog.EventDriftDetected: "has drifted", catalog.EventExpiryWarning: "is at the end of its lifetime", catalog.EventExpired: "has expired",
		catalog.EventOutdated: "is out of date",
	}
)

// slackMessage formats a stored notice for Slack.
// Text that people wrote goes in as plain text, so it cannot mention anyone or add links.
func slackMessage(stored []byte) ([]byte, error) {
	var notice model.Notice
	if err := json.Unmarshal(stored, &notice); err != nil {
		return nil, err
	}
	type object = map[string]any
	heading := fmt.Sprintf("<%s|%s> %s", slackEscaper.Replace(notice.URL), notice.Instance, headings[notice.Event])
	if notice.Target != catalog.Default {
		heading += " on " + notice.Target
	}
	if notice.Team != catalog.Default {
		heading += " (team " + notice.Team + ")"
	}
	message := lo.Ellipsis(cmp.Or(notice.Message, notice.Event), slackTextLimit)
	return json.Marshal(object{
		"text": heading + ": " + slackEscaper.Replace(message),
		"blocks": []object{
			{"type": "section", "text": object{"type": "mrkdwn", "text": heading, "verbatim": true}},
			{"type": "section", "text": object{"type": "plain_text", "text": message, "emoji": false}},
		},
	})
}
