package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	outputsSuffix = "-stack-outputs"
	// statusOutputBytes keeps a Stack well inside what the API server stores, or its status could never be saved.
	statusOutputBytes = 256 << 10
	tooLargeText      = "[too large]"
)

var (
	illegalInKey = regexp.MustCompile(`[^-._a-zA-Z0-9]`)
	errNotOurs   = errors.New("a Secret of that name belongs to something else; delete or rename it")
)

// outputs are keyed as a Secret allows, and hold JSON.
type outputs struct {
	clear  map[string][]byte
	secret []string
}

func newOutputs(result run.Result) (outputs, error) {
	all := outputs{clear: map[string][]byte{}, secret: []string{}}
	for _, name := range sortedKeys(result.Outputs) {
		key := illegalInKey.ReplaceAllString(name, "_")
		value, isSecret := result.Secrets[name]
		if !isSecret {
			value = result.Outputs[name]
		} else if !slices.Contains(all.secret, key) {
			all.secret = append(all.secret, key)
		}
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			return all, err
		}
		all.clear[key] = bytes.TrimSpace(encoded.Bytes())
	}
	return all, nil
}

// masked hides the whole of any output that has a secret in it.
func (o outputs) masked() map[string]apiextensionsv1.JSON {
	shown, room := map[string]apiextensionsv1.JSON{}, statusOutputBytes
	smallestFirst := func(a, b string) int { return len(o.clear[a]) - len(o.clear[b]) }
	for _, key := range slices.SortedStableFunc(slices.Values(sortedKeys(o.clear)), smallestFirst) {
		value := o.clear[key]
		if slices.Contains(o.secret, key) {
			value = []byte(strconv.Quote(run.SecretText))
		} else if len(key)+len(value) > room {
			value = []byte(strconv.Quote(tooLargeText))
		}
		if room -= len(key) + len(value); room > -statusOutputBytes {
			shown[key] = apiextensionsv1.JSON{Raw: value}
		}
	}
	return shown
}

// publishOutputs writes the Secret of this update, the Secret that always has the latest, and the status.
func (p *pass) publishOutputs(ctx context.Context, update string, result run.Result) error {
	all, err := newOutputs(result)
	if err != nil {
		return err
	}
	secretKeys, err := json.Marshal(all.secret)
	if err != nil {
		return err
	}
	for _, owner := range []string{update, p.key.Name} {
		secret := &corev1.Secret{
			ObjectMeta: job.Meta(p.named(owner+outputsSuffix), p.labels(), map[string]string{v1.SecretOutputsAnnotation: string(secretKeys)}),
			Immutable:  new(owner == update), Data: all.clear,
		}
		err := p.putSecret(ctx, secret)
		// The update has happened, and must be recorded even if its outputs have nowhere to go.
		if isRefusal(err) || errors.Is(err, errNotOurs) {
			p.warnf(eventOutputsFailure, "The outputs cannot be written to Secret %s: %v", secret.Name, err)
		} else if err != nil {
			return fmt.Errorf("writing Secret %s: %w", secret.Name, err)
		}
	}
	p.stack.Status.Outputs = all.masked()
	return nil
}

func (p *pass) isOurs(secret *corev1.Secret) bool {
	return job.IsOriginal(secret) && secret.Labels[v1.StackNameLabel] == p.key.Name
}

// putSecret creates a Secret, or replaces the data of ours unless it is immutable.
func (p *pass) putSecret(ctx context.Context, wanted *corev1.Secret) error {
	if err := p.live.Create(ctx, wanted); !apierrors.IsAlreadyExists(err) {
		return err
	}
	if *wanted.Immutable {
		return nil
	}
	var secret corev1.Secret
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(wanted), &secret); err != nil {
		return err
	}
	if !p.isOurs(&secret) {
		return errNotOurs
	}
	secret.Data = wanted.Data
	maps.Copy(secret.Annotations, wanted.Annotations)
	return p.live.Update(ctx, &secret)
}
