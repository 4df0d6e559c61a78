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
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	for _, owner := range []string{update, p.key.Name} {
		// The update has happened, and must be recorded even if its outputs have nowhere to go.
		if _, err := p.writeOutputs(ctx, owner, all); err != nil {
			return err
		}
	}
	p.stack.Status.Outputs = all.masked()
	return nil
}

// writeOutputs warns of a refusal, and gives it apart from an error that is worth a retry.
func (p *pass) writeOutputs(ctx context.Context, owner string, all outputs) (*run.Failure, error) {
	secretKeys, err := json.Marshal(all.secret)
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{
		ObjectMeta: job.Meta(p.named(owner+outputsSuffix), p.labels(), map[string]string{v1.SecretOutputsAnnotation: string(secretKeys)}),
		Immutable:  new(owner != p.key.Name), Data: all.clear,
	}
	if err = p.putSecret(ctx, secret); isRefusal(err) || errors.Is(err, errNotOurs) {
		p.warnf(eventOutputsFailure, "The outputs cannot be written to Secret %s: %v", secret.Name, err)
		return &run.Failure{Message: err.Error()}, nil
	} else if err != nil {
		return nil, fmt.Errorf("writing Secret %s: %w", secret.Name, err)
	}
	p.stack.Status.OutputsPublished = p.stack.Status.OutputsPublished || owner == p.key.Name
	return nil, nil
}

// restoreOutputs brings a deleted Secret back from the state, which alone has its secrets.
func (p *pass) restoreOutputs(ctx context.Context) error {
	status, name := &p.stack.Status, p.key.Name+outputsSuffix
	secrets, err := p.owned(ctx, secretKind)
	if slices.ContainsFunc(secrets, func(secret metav1.PartialObjectMetadata) bool { return secret.Name == name }) {
		status.OutputsPublished = true
		return nil
	} else if err != nil || !status.OutputsPublished {
		return err
	}
	if err := p.live.Get(ctx, p.named(name), &corev1.Secret{}); !apierrors.IsNotFound(err) {
		return err
	}
	var at time.Time
	if last := status.LastOutputsRead; last != nil && last.Error != "" {
		at = last.Time.Add(p.upkeepRetry())
	}
	return p.startUpkeep(ctx, p.newRun(run.Outputs, v1.ForOutputs), at, p.failToRestore)
}

func (p *pass) failToRestore(failed *v1.SideRun) {
	p.stack.Status.LastOutputsRead = failed
	p.warnf(eventOutputsFailure, "The outputs cannot be read to bring Secret %s back: %s", p.key.Name+outputsSuffix, failed.Error)
}

func (p *pass) recordOutputs(ctx context.Context, current v1.CurrentUpdate, result run.Result) error {
	if result.Failure != nil {
		p.failToRestore(newSideRun(current, result.Failure))
		return nil
	}
	all, err := newOutputs(result)
	if err != nil {
		return err
	}
	refusal, err := p.writeOutputs(ctx, p.key.Name, all)
	if err == nil {
		p.stack.Status.LastOutputsRead = newSideRun(current, refusal)
	}
	return err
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
