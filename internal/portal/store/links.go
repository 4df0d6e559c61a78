package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// LinkedOutput is the producer's output that a linked parameter takes its value from.
type LinkedOutput struct {
	ProducerID string `json:"producerId"`
	Producer   string `json:"producer"`
	Output     string `json:"output"`
	// Fixed means that the parameter is immutable, and so keeps the value that was first deployed.
	Fixed bool `json:"fixed,omitempty"`
}

// Link says that a consumer has, or is about to have, an output of a producer as a parameter.
type Link struct {
	ID                                        string
	ConsumerID, ProducerID, Parameter, Output string
}

func (Link) table() string { return "links" }

// NewLink returns a link whose ID is derived from its fields, so that equal links have equal IDs.
func NewLink(consumerID, parameter string, origin LinkedOutput) Link {
	return Link{
		ID:         fmt.Sprintf("%s/%s/%q/%q", consumerID, origin.ProducerID, parameter, origin.Output),
		ConsumerID: consumerID, ProducerID: origin.ProducerID, Parameter: parameter, Output: origin.Output,
	}
}

// SetLinks replaces a consumer's links.
func (tx *Tx) SetLinks(ctx context.Context, consumerID string, links []Link) error {
	err := tx.exec(ctx, `DELETE FROM links WHERE consumer_id = ?`, consumerID)
	for i := 0; i < len(links) && err == nil; i++ {
		err = tx.Put(ctx, links[i])
	}
	return err
}

// Neighbour is the instance at the other end of a link.
type Neighbour struct {
	InstanceRow
	Parameter, Output string
}

var neighbourColumns = sync.OnceValue(func() string { return columnsOf[InstanceRow]("instances.") })

// Consumers returns the instances that link to a producer, by name, with one row for each link.
func (r Reader) Consumers(ctx context.Context, producerID string) ([]Neighbour, error) {
	return r.neighbours(ctx, "consumer_id", "producer_id", producerID)
}

// Producers returns the instances that a consumer links to, by name, with one row for each link.
func (r Reader) Producers(ctx context.Context, consumerID string) ([]Neighbour, error) {
	return r.neighbours(ctx, "producer_id", "consumer_id", consumerID)
}

func (r Reader) neighbours(ctx context.Context, far, near, id string) ([]Neighbour, error) {
	return all[Neighbour](ctx, r, "SELECT "+neighbourColumns()+", parameter, output FROM links JOIN instances ON instances.id = "+far+
		" WHERE "+near+" = ? ORDER BY name, parameter", id)
}

// Upstream returns the instances that a consumer depends on, through any number of links.
func (r Reader) Upstream(ctx context.Context, consumerID string) ([]Instance, error) {
	return r.reachable(ctx, "producer_id", "consumer_id", consumerID)
}

// Downstream returns the instances that depend on a producer, through any number of links.
func (r Reader) Downstream(ctx context.Context, producerID string) ([]Instance, error) {
	return r.reachable(ctx, "consumer_id", "producer_id", producerID)
}

func (r Reader) reachable(ctx context.Context, far, near, id string) ([]Instance, error) {
	return all[Instance](ctx, r, fmt.Sprintf(`WITH RECURSIVE reached (id) AS (
		SELECT %[1]s FROM links WHERE %[2]s = ? UNION SELECT %[1]s FROM links JOIN reached ON %[2]s = reached.id)
		SELECT instances.* FROM reached JOIN instances ON instances.id = reached.id ORDER BY name`, far, near), id)
}

// Linkable returns the deployed instances of a template on a target that a team owns or has had shared with it.
func (r Reader) Linkable(ctx context.Context, template, target, team string) ([]Instance, error) {
	found, err := all[Instance](ctx, r, `SELECT * FROM instances WHERE destroyed_at = 0 AND deployed <> 0 AND template = ? AND target = ?
		AND (team = ? OR shared_with <> 'null') ORDER BY name`, template, target, team)
	return slices.DeleteFunc(found, func(i Instance) bool { return !i.IsOpenTo(team) }), err
}

// IsOpenTo reports whether a team may link to the instance.
func (i *Instance) IsOpenTo(team string) bool {
	return i.Team == team || slices.Contains(i.SharedWith, team)
}

// Effect tracks what a run's new outputs do to one instance downstream: the consumer's preview, and then its deployment.
type Effect struct {
	ID         string
	RunID      int64
	InstanceID string
	// Depth is the length of the longest chain of links from the run's instance to this one.
	// Above has the IDs of this instance's producers that are themselves downstream of the run.
	Depth int
	Above List[string]
	// Inputs are the parameters that change.
	Inputs List[string]
	// Own means that a chain of links within one team leads here from the run's instance, so the consumer follows
	// automatically.
	Own bool
	// Pending means that the consumer's preview has not ended. Message says why no preview could be queued.
	Pending    bool
	PreviewRun int64
	Message    string
	// Agreed means that the person who confirmed the run saw the consumer's preview.
	Agreed bool
	// Owed means that the consumer's inputs have changed and it has not been deployed with them yet.
	// DeployRun is its last attempt.
	Owed      bool
	DeployRun int64
}

func (Effect) table() string { return "effects" }

// EffectOn returns a run's effect on an instance, or a NewEffect if none is stored.
func (r Reader) EffectOn(ctx context.Context, runID int64, instanceID string) (*Effect, error) {
	blank := NewEffect(runID, instanceID)
	effect, err := Get[Effect](ctx, r, blank.ID)
	if errors.Is(err, ErrNotFound) {
		return blank, nil
	}
	return effect, err
}

// NewEffect returns an effect with only its IDs set.
func NewEffect(runID int64, instanceID string) *Effect {
	return &Effect{ID: fmt.Sprintf("%d/%s", runID, instanceID), RunID: runID, InstanceID: instanceID}
}

// Effects returns a run's effects, with producers before their consumers.
func (r Reader) Effects(ctx context.Context, runID int64) ([]Effect, error) {
	return all[Effect](ctx, r, `SELECT effects.* FROM effects JOIN instances ON instances.id = instance_id WHERE run_id = ? ORDER BY depth, name`, runID)
}

// OwedEffects returns the effects that an instance has yet to be deployed for.
func (r Reader) OwedEffects(ctx context.Context, instanceID string) ([]Effect, error) {
	return all[Effect](ctx, r, `SELECT * FROM effects WHERE instance_id = ? AND owed`, instanceID)
}

// DropEffect deletes an effect.
func (tx *Tx) DropEffect(ctx context.Context, id string) error {
	return tx.exec(ctx, `DELETE FROM effects WHERE id = ?`, id)
}

// AgreeToEffects sets Agreed on a run's effects on its own team's consumers.
func (tx *Tx) AgreeToEffects(ctx context.Context, runID int64) error {
	return tx.exec(ctx, `UPDATE effects SET agreed = own WHERE run_id = ?`, runID)
}

// SetEffectsDeployRun sets DeployRun on all of an instance's owed effects.
func (tx *Tx) SetEffectsDeployRun(ctx context.Context, instanceID string, deployRun int64) error {
	return tx.exec(ctx, `UPDATE effects SET deploy_run = ? WHERE instance_id = ? AND owed`, deployRun, instanceID)
}

// SettleEffects clears Owed on an instance's effects. It also clears DeployRun, unless that run succeeded.
func (tx *Tx) SettleEffects(ctx context.Context, instanceID string) error {
	return tx.exec(ctx, `UPDATE effects SET owed = FALSE,
		deploy_run = COALESCE((SELECT runs.id FROM runs WHERE runs.id = deploy_run AND runs.status = 'succeeded'), 0)
		WHERE instance_id = ? AND owed`, instanceID)
}
