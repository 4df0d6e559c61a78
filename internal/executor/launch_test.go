package executor

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

func TestAnOrderMasksWhatEachPartOfItsLaunchHolds(t *testing.T) {
	order := Launch{
		Spec: run.Spec{
			Backend: "postgres://a:hush-backend@db/state",
			Config:  map[string]run.Value{"url": {Text: "redis://a:hush-config@db", Secret: true}, "size": {Text: "plain-config"}},
		},
		Gate:    &run.Gate{Token: "hush-gate"},
		Env:     map[string]string{"DB_PASSWORD": "hush-variable", "REGION": "plain-variable"},
		Secrets: secrecy.Of("hush-given"),
		Pod: Pod{
			Env:      []corev1.EnvVar{{Name: "URL", Value: "amqp://a:hush-pod@mq"}},
			Template: json.RawMessage(`{"spec": {"initContainers": [{"env": [{"name": "API_TOKEN", "value": "hush-template"}]}]}}`),
		},
	}.Order()

	assert.Equal(t, strings.Repeat("[secret] ", 7)+"plain-config plain-variable", secrecy.OfOrder(order).Masker()(
		"hush-backend hush-config hush-gate hush-variable hush-given hush-pod hush-template plain-config plain-variable"))
}
