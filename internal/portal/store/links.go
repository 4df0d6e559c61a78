package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Source is where a linked parameter's value comes from.
type Source struct {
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

// NewLink has an ID that is the same for the same link.
func NewLink(consumerID, parameter string, source Source) Link {
	return Link{
		ID:         fmt.Sprintf("%s/%s/%q/%q", consumerID, source.ProducerID, parameter, source.Output),
		ConsumerID: consumerID, ProducerID: source.ProducerID, Parameter: parameter, Output: source.Output,
	}
}

// SetLinks replaces a consumer's.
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

// Consumers returns the instances that use one, by name. Each comes once for each of its links.
func (r Reader) Consumers(ctx context.Context, producerID string) ([]Neighbour, error) {
	return r.neighbours(ctx, "consumer_id", "producer_id", producerID)
}

// Producers returns the instances that one uses, as Consumers does.
func (r Reader) Producers(ctx context.Context, consumerID string) ([]Neighbour, error) {
	return r.neighbours(ctx, "producer_id", "consumer_id", consumerID)
}

func (r Reader) neighbours(ctx context.Context, far, near, id string) ([]Neighbour, error) {
	return all[Neighbour](ctx, r, "SELECT "+neighbourColumns()+", parameter, output FROM links JOIN instances ON instances.id = "+far+
		" WHERE "+near+" = ? ORDER BY name, parameter", id)
}

// Upstream returns the instances that one uses, through any number of links.
func (r Reader) Upstream(ctx context.Context, consumerID string) ([]Instance, error) {
	return r.reach(ctx, "producer_id", "consumer_id", consumerID)
}

// Downstream returns the instances that use one, through any number of links.
func (r Reader) Downstream(ctx context.Context, producerID string) ([]Instance, error) {
	return r.reach(ctx, "consumer_id", "producer_id", producerID)
}

func (r Reader) reach(ctx context.Context, far, near, id string) ([]Instance, error) {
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

// Effect is what a run means for one instance downstream of it.
type Effect struct {
	ID         string
	RunID      int64
	InstanceID string
	// Above are the IDs of the instances between the run's and this one that it uses itself. Depth counts the links of the longest way.
	Depth int
	Above List[string]
	// Inputs are the parameters that change.
	Inputs List[string]
	// Own means that no other team's instance lies on the way, so that it follows by itself.
	Own bool
	// Pending means that its preview has not ended. Message says why it has none.
	Pending    bool
	PreviewRun int64
	Message    string
	// Agreed means that the run was confirmed with that preview in view.
	Agreed bool
	// Owed means that its inputs have changed, and it has not taken them yet. DeployRun is the last attempt.
	Owed      bool
	DeployRun int64
}

func (Effect) table() string { return "effects" }

// EffectOn is empty but for its IDs if there is none.
func (r Reader) EffectOn(ctx context.Context, runID int64, instanceID string) (*Effect, error) {
	blank := NewEffect(runID, instanceID)
	effect, err := Get[Effect](ctx, r, blank.ID)
	if errors.Is(err, ErrNotFound) {
		return blank, nil
	}
	return effect, err
}

// NewEffect has only its IDs.
func NewEffect(runID int64, instanceID string) *Effect {
	return &Effect{ID: fmt.Sprintf("%d/%s", runID, instanceID), RunID: runID, InstanceID: instanceID}
}

// Effects returns a run's, each after those above it.
func (r Reader) Effects(ctx context.Context, runID int64) ([]Effect, error) {
	return all[Effect](ctx, r, `SELECT effects.* FROM effects JOIN instances ON instances.id = instance_id WHERE run_id = ? ORDER BY depth, name`, runID)
}

// OwedEffects returns those that an instance has yet to take up.
func (r Reader) OwedEffects(ctx context.Context, instanceID string) ([]Effect, error) {
	return all[Effect](ctx, r, `SELECT * FROM effects WHERE instance_id = ? AND owed`, instanceID)
}

// DropEffect deletes one.
func (tx *Tx) DropEffect(ctx context.Context, id string) error {
	return tx.exec(ctx, `DELETE FROM effects WHERE id = ?`, id)
}

// AgreeToEffects records that a run was confirmed with its previews in view.
func (tx *Tx) AgreeToEffects(ctx context.Context, runID int64) error {
	return tx.exec(ctx, `UPDATE effects SET agreed = own WHERE run_id = ?`, runID)
}

// AttemptEffects records the run that takes up all that an instance owes.
func (tx *Tx) AttemptEffects(ctx context.Context, instanceID string, deployRun int64) error {
	return tx.exec(ctx, `UPDATE effects SET deploy_run = ? WHERE instance_id = ? AND owed`, deployRun, instanceID)
}

// SettleEffects records that an instance owes nothing. An attempt that did not succeed is no longer of note.
func (tx *Tx) SettleEffects(ctx context.Context, instanceID string) error {
	return tx.exec(ctx, `UPDATE effects SET owed = FALSE,
		deploy_run = COALESCE((SELECT runs.id FROM runs WHERE runs.id = deploy_run AND runs.status = 'succeeded'), 0)
		WHERE instance_id = ? AND owed`, instanceID)
}
