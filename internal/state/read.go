package state

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/state/journal"
)

// readAttempts bounds how often a read starts again because an update began or ended during it.
const readAttempts = 5

// foundJournal is the journal of an update that is still running, or was cut short.
type foundJournal struct {
	*journalFiles
	content []byte
	// start is nil if there is nothing to replay.
	start       *journalStart
	state       apitype.TypedDeployment
	checkpoints []string
	// damage says why the journal ends early.
	damage error
}

// parse replays the journal up to its first damaged record.
func (j *foundJournal) parse() error {
	lines, err := journal.Read(j.content)
	if j.damage = err; errors.Is(err, journal.ErrNewer) {
		return err
	}
	var start *journalStart
	var entries []apitype.JournalEntry
	for i, line := range lines {
		var r journalRecord
		if json.Unmarshal(line, &r) != nil || (r.Start != nil) != (i == 0) {
			j.damage = fmt.Errorf("line %d is not a record that belongs there", i+2)
			break
		}
		switch {
		case r.Start != nil:
			start = r.Start
		case r.Entry != nil:
			entries = append(entries, *r.Entry)
		default:
			j.checkpoints = append(j.checkpoints, r.Checkpoint)
		}
	}
	if len(j.checkpoints) == 0 {
		j.damage = cmp.Or(j.damage, errors.New("it is empty, or has lost its start"))
		return nil
	}
	if j.state, err = start.replay(entries); err != nil {
		j.damage = err
	} else {
		j.start = start
	}
	return nil
}

// continues reports whether the journal may be replayed: only its own update has changed the stored state since it
// began.
func (j *foundJournal) continues(stored *storedState) (bool, error) {
	if j.start == nil || stored.files.currentKey == "" {
		return false, nil
	}
	if slices.Contains(j.checkpoints, stored.digest) {
		// The digest is not enough: an import can restore a checkpoint byte for byte after a later update. The history
		// shows whether there was such an update.
		newest, err := stored.files.listLastEntry()
		if err != nil || j.start.History == nil || newest <= *j.start.History {
			return err == nil, err
		}
	}
	// The checkpoint may also equal the replayed state, if the update or a recovery was cut short just after writing
	// it.
	return sameJSON(withoutManifest(stored.state.Deployment), withoutManifest(j.state.Deployment)), nil
}

// withoutManifest leaves out when, and by which version, a state was written.
func withoutManifest(deployment *apitype.DeploymentV3) apitype.DeploymentV3 {
	copied := *deployment
	copied.Manifest = apitype.ManifestV1{}
	return copied
}

func sameJSON(a, b any) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// storedState is a stack's checkpoint together with its journals.
type storedState struct {
	files *checkpoints
	// digest is that of the checkpoint's content.
	digest   string
	journals []*foundJournal
	// state is the result of the replayed journal, or else the checkpoint's content.
	state apitype.TypedDeployment
	// replayed is the journal that continues the checkpoint, or nil.
	replayed *foundJournal
}

// isUnapplied reports whether a journal was not replayed, or only in part.
func (r *storedState) isUnapplied(j *foundJournal) bool {
	return j.aside || j.damage != nil || (j.start != nil && j != r.replayed)
}

// read loads a stack's checkpoint and journals. It needs no lock, and writes nothing.
func (s *store) read(ctx context.Context, name Name) (*storedState, error) {
	defer activity.Begin("Reading the state of %s", name)()
	var before *storedState
	for tries := 1; ; tries++ {
		r, err := s.readOnce(ctx, name)
		if tries == readAttempts || (err != nil && !isMissing(err)) {
			return r, err
		}
		if err != nil {
			continue
		}
		// A journal may fail to match only because a running update changed the files between our reads. Accept the
		// mismatch once two reads in a row find the same checkpoint.
		fits := !slices.ContainsFunc(r.journals, func(j *foundJournal) bool { return !j.aside && r.isUnapplied(j) })
		if fits || (before != nil && before.digest == r.digest) {
			return r, nil
		}
		before = r
	}
}

func (s *store) readOnce(ctx context.Context, name Name) (*storedState, error) {
	// List the journals before reading the checkpoint, which then includes any journal that was removed in between.
	found, err := findJournals(ctx, s, name)
	if err != nil {
		return nil, err
	}
	r := &storedState{}
	if r.files, err = openCheckpoints(ctx, s, name); err != nil {
		return nil, err
	}
	loaded, err := r.files.load(ctx)
	if err != nil {
		return nil, err
	}
	r.state, r.digest = loaded.state, loaded.digest
	for _, files := range found {
		j := &foundJournal{journalFiles: files}
		if r.journals = append(r.journals, j); files.isRemoved() {
			continue
		}
		if j.content, err = files.read(ctx); err == nil {
			err = j.parse()
		}
		if err != nil {
			return nil, fmt.Errorf("reading the journal %s: %w", j.key(".*"), err)
		}
		if r.replayed != nil || j.aside {
			continue
		}
		if continues, err := j.continues(r); err != nil {
			return nil, err
		} else if continues {
			r.replayed, r.state = j, j.state
		}
	}
	return r, nil
}

// damagedCheckpoint is the error for a checkpoint that cannot be decoded. Restoring a copy can mend it.
type damagedCheckpoint struct{ error }

func (m *selfManaged) read(ctx context.Context) (*storedState, error) {
	r, err := m.store.read(ctx, m.stack.Name)
	if _, damaged := errors.AsType[damagedCheckpoint](err); damaged {
		return nil, m.stack.unreadable(ctx, err)
	} else if err != nil {
		return nil, fmt.Errorf("reading the state of %s: %w", m.stack.Name, err)
	}
	return r, nil
}

func (m *selfManaged) export(ctx context.Context) (apitype.TypedDeployment, error) {
	r, err := m.read(ctx)
	if err != nil {
		return apitype.TypedDeployment{}, err
	}
	// A missing checkpoint is an error, since a listing silently skips a folder that it cannot read, and an empty state
	// would have every resource created again.
	if r.files.currentKey == "" {
		return apitype.TypedDeployment{}, m.stack.unreadable(ctx, errors.New("its checkpoint has gone, or its folder cannot be listed"))
	}
	if m.unfinished = nil; r.replayed != nil {
		m.unfinished = &r.replayed.start.Update
	}
	if !m.replayNoted && r.replayed != nil {
		m.stack.backend.notef("An update of %s is running or was cut short, so its state is read from that update's journal", m.stack.Name)
	}
	m.replayNoted, m.doubtful = true, r.doubtful()
	return r.state, nil
}

func (m *selfManaged) unrecorded() *backend.UpdateInfo { return m.unfinished }

func (m *selfManaged) snapshot(ctx context.Context, provider secrets.Provider) (*deploy.Snapshot, error) {
	stored, err := m.export(ctx)
	if err != nil {
		return nil, err
	}
	return openSnapshot(ctx, stored.Deployment, provider)
}

func (m *selfManaged) outputs(ctx context.Context, provider secrets.Provider) (property.Map, error) {
	stored, err := m.export(ctx)
	if err != nil {
		return property.Map{}, err
	}
	return openOutputs(ctx, stored.Deployment, provider)
}

func openSnapshot(ctx context.Context, deployment *apitype.DeploymentV3, provider secrets.Provider) (*deploy.Snapshot, error) {
	snapshot, err := stack.DeserializeDeploymentV3(ctx, *deployment, provider)
	if err != nil || backend.DisableIntegrityChecking {
		return snapshot, err
	}
	if err := snapshot.VerifyIntegrity(); err != nil {
		return nil, fmt.Errorf("the state fails Pulumi's integrity check, which `pulumi state repair` may mend: %w", err)
	}
	return snapshot, nil
}

func openOutputs(ctx context.Context, deployment *apitype.DeploymentV3, provider secrets.Provider) (property.Map, error) {
	outputs, err := stack.DeserializeStackOutputs(ctx, *deployment, provider)
	return resource.FromResourcePropertyMap(outputs), err
}
