package outbox

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	webhookQueue = "webhook "
	// webhookRetryLimit is the age at which a failing notice is dropped, so that it does not block its queue for ever.
	webhookRetryLimit = 24 * time.Hour
)

// webhookClient follows no redirects, since a signed notice is for its receiver alone.
var webhookClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Notify queues a notice for each webhook that wants it.
func Notify(ctx context.Context, tx *store.Tx, cat *catalog.Catalog, notice model.Notice) error {
	content, err := json.Marshal(notice)
	for _, webhook := range cat.Webhooks {
		if err == nil && webhook.Wants(notice.Event) {
			err = enqueue(ctx, tx, webhookQueue+webhook.Name, content)
		}
	}
	return err
}

func (s *Sender) callWebhook(ctx context.Context, name string, delivery *store.Delivery) error {
	webhooks := s.Catalog().Webhooks
	i := slices.IndexFunc(webhooks, func(webhook *catalog.Webhook) bool { return webhook.Name == name })
	if i < 0 || (delivery.Tries > 0 && s.Store.Clock().Sub(delivery.CreatedAt.Time()) > webhookRetryLimit) {
		s.Log.Warn("dropping a notice", "webhook", name, "in_catalog", i >= 0, "problem", delivery.Problem)
		return nil
	}
	address, addressErr := webhooks[i].URL.Resolve()
	content, header, err := s.compose(webhooks[i], delivery)
	if err := errors.Join(addressErr, err); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(content))
	if err != nil {
		return errors.New("its URL is not valid")
	}
	request.Header = header
	response, err := webhookClient.Do(request)
	if failure, is := errors.AsType[*url.Error](err); is {
		// Leave the URL out of the error: a webhook's URL is often its credential.
		return failure.Err
	} else if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}

// compose returns a delivery's body and headers: signed as the Standard Webhooks specification says, or formatted for Slack.
func (s *Sender) compose(webhook *catalog.Webhook, delivery *store.Delivery) (content []byte, header http.Header, err error) {
	header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"stackyard"}}
	if webhook.Format == catalog.FormatSlack {
		content, err = slackMessage(delivery.Content)
		return content, header, err
	}
	secret, err := webhook.Secret.Resolve()
	id, now := fmt.Sprintf("msg_%d_%d", delivery.CreatedAt, delivery.ID), strconv.FormatInt(s.Store.Clock().Unix(), 10)
	mac := hmac.New(sha256.New, signingKey(secret))
	mac.Write(slices.Concat([]byte(id+"."+now+"."), delivery.Content))
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", now)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return delivery.Content, header, err
}

// signingKey decodes a secret in the specification's form, whsec_BASE64. Any other secret is used as it is.
func signingKey(secret string) []byte {
	if encoded, has := strings.CutPrefix(secret, "whsec_"); has {
		if key, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return key
		}
	}
	return []byte(secret)
}
