package portal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

var (
	validName      = regexp.MustCompile("^" + model.NamePattern + "$")
	validStackPart = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)
)

// Create makes an instance and queues its first deployment.
func (p *Portal) Create(ctx context.Context, caller *auth.Caller, request model.CreateRequest) (model.Run, error) {
	return p.create(ctx, caller, request, nil)
}

// Adopt previews a template against a stack that no instance owns. Confirming the run makes the stack the instance's.
func (p *Portal) Adopt(ctx context.Context, caller *auth.Caller, request model.AdoptRequest) (model.Run, error) {
	if err := caller.RequireAdmin("adopt a stack"); err != nil {
		return model.Run{}, err
	}
	request.Preview = true
	return p.create(ctx, caller, request.CreateRequest, &request)
}

func (p *Portal) create(ctx context.Context, caller *auth.Caller, request model.CreateRequest, adoption *model.AdoptRequest) (view model.Run, err error) {
	if len(request.Imports) > 0 {
		if err := caller.RequireAdmin("import an existing resource"); err != nil {
			return view, err
		}
	}
	// The create form always names the version that it showed. A request without one gets the latest at this moment.
	template, err := p.findOffered(ctx, caller, request.Template, cmp.Or(request.Version, model.Latest))
	if err != nil {
		return view, err
	}
	team, target, err := chooseTeamAndTarget(p.Catalog(), caller, template, request)
	if err != nil {
		return view, err
	}
	_, releaseID, err := p.storeVersion(ctx, caller, template, request.Version)
	if err != nil {
		return view, err
	}
	release, err := p.loadRelease(ctx, p.store.Reader, releaseID)
	if err != nil {
		return view, err
	}
	instance := &store.Instance{
		InstanceRow: store.InstanceRow{
			ID: auth.RandomID(12), Name: strings.TrimSpace(request.Name), Team: team, Template: template.Name, Target: target.Name,
			CreatedBy: caller.Name, CreatedAt: p.store.Now(),
		},
		SecretsProvider: target.SecretsProvider, Adopted: adoption != nil, Requested: 1,
	}
	// A name starts with a letter, so a leading digit keeps IDs and names apart.
	instance.ID = "0" + instance.ID[1:]
	instance.Project, instance.Stack = cmp.Or(release.Project, instance.Name), instance.Name+"-"+instance.ID
	problems := model.FieldErrors{}
	if err := p.initInstance(instance, target, request, adoption, problems); err != nil {
		return view, err
	}
	return p.handleIdempotently(ctx, caller, instance.Name, request.RequestKey, func(*store.Tx) (*store.Instance, error) { return instance, nil },
		func(t *InstanceTx) (*store.Run, error) {
			return t.storeNewInstance(caller, releaseID, request, problems)
		})
}

// chooseTeamAndTarget picks the team and the target of a new instance, and checks that the caller may use them.
func chooseTeamAndTarget(cat *catalog.Catalog, caller *auth.Caller, template *catalog.Template, request model.CreateRequest) (string, *catalog.Target, error) {
	teams, team := teamsFor(cat, caller, template), request.Team
	switch {
	case len(teams) == 0:
		return "", nil, model.Forbidden("You do not have the right to create in any team that %s is offered to. Ask the platform team for it.", template.Name)
	case team == "" && len(teams) == 1:
		team = teams[0]
	case team == "", caller.Admin && !slices.Contains(teams, team):
		return "", nil, model.Invalid("team", "Choose the team that will own it: %s.", strings.Join(teams, ", "))
	case !slices.Contains(teams, team):
		return "", nil, model.Forbidden("You may create %s only for %s.", template.Name, strings.Join(teams, ", "))
	}
	targets := targetsFor(cat, team, template)
	if len(targets) == 0 {
		return "", nil, model.Forbidden("No target is open to team %s for %s. Ask the platform team for one.", team, template.Name)
	}
	target := cat.Target(cmp.Or(request.Target, targets[0].Name))
	if !slices.Contains(targets, target) {
		return "", nil, model.Invalid("target", "Choose one of %s.", strings.Join(model.Map(targets, func(t *catalog.Target) string { return t.Name }), ", "))
	}
	return team, target, nil
}

// initInstance sets a new instance's stack, lifetime, backend and keys. It adds what is wrong with the request to problems.
func (p *Portal) initInstance(instance *store.Instance, target *catalog.Target, request model.CreateRequest, adoption *model.AdoptRequest, problems model.FieldErrors) (err error) {
	if !validName.MatchString(instance.Name) {
		problems.Add("name", "Use at most 40 lower-case letters, digits and hyphens. Start with a letter, and do not end with a hyphen.")
	} else if program.ValidateName(instance.Name) != nil {
		problems.Add("name", "That name is reserved. Choose another.")
	}
	var passphrase string
	if adoption != nil {
		passphrase, instance.SecretsProvider = adoption.Passphrase, ""
		parts := strings.Split(strings.TrimSpace(adoption.Stack), "/")
		switch len(parts) {
		case 1:
			parts = []string{instance.Project, parts[0]}
		case 3:
			instance.Organization = parts[0]
		}
		if n := len(parts); n > 3 || slices.ContainsFunc(parts, func(part string) bool { return !validStackPart.MatchString(part) || part == ".." }) {
			problems.Add("stack", "Name it as stack, project/stack, or organization/project/stack.")
		} else {
			instance.Project, instance.Stack = parts[n-2], parts[n-1]
		}
	} else if target.SecretsProvider == "" || target.SecretsProvider == "passphrase" {
		passphrase = rand.Text() + rand.Text()
	}
	// An adopted stack expires only if the request says so: the target's default must not destroy what someone else built.
	if request.Lifetime != "" || (target.Lifetime != nil && adoption == nil) {
		instance.Lifetime = parseLifetime(target, request.Lifetime, "lifetime", problems)
	}
	if target.Backend != nil {
		backend, err := target.Backend.Resolve()
		if err != nil {
			return p.brokenTarget(target, err)
		}
		instance.Backend = secrecy.Strip(backend)
	}
	key := vault.NewKey()
	if instance.KeyID, instance.SealedKey, err = p.options.Keys.Wrap(instance.ID, key); err != nil {
		return err
	}
	instance.Passphrase, err = key.Seal(sealedPassphrase, passphrase)
	return err
}

// dropOwnDraft discards a draft of the same name that only the caller has previewed.
// That lets the caller go back to the form and send it again.
func (t *InstanceTx) dropOwnDraft(caller *auth.Caller) error {
	other, err := t.tx.InstanceNamed(t.ctx, t.instance.Name)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil || other.DestroyedAt != 0 || other.Attempted != 0 || other.Adopted || checkMayDestroy(caller, other) != nil {
		return err
	}
	return t.p.update(t.ctx, t.tx, other, func(old *InstanceTx) error {
		if open, err := old.openRuns(); err != nil || slices.ContainsFunc(open, func(r store.Run) bool { return r.Confirmed }) {
			return err
		}
		last, err := old.revision(other.Requested)
		if err != nil || !slices.Equal(last.AuthorIDs, []string{caller.ID}) {
			return err
		}
		if err := old.audit(caller, "cancelled", 0, "a draft, for another of its name"); err != nil {
			return err
		}
		return old.retire()
	})
}

// storeNewInstance stores an instance with its first revision, and queues its first run. It reports all wrong fields at once.
func (t *InstanceTx) storeNewInstance(caller *auth.Caller, releaseID string, request model.CreateRequest, problems model.FieldErrors) (*store.Run, error) {
	i := t.instance
	for name, id := range request.Imports {
		if strings.TrimSpace(name) == "" || strings.TrimSpace(id) == "" {
			problems.Add("imports", "Give each as a resource's name and the ID that it exists under.")
		}
	}
	revision, err := t.revise(startingPoint{base: &store.Revision{Imports: request.Imports}}, releaseID, request.Values, nil)
	if refused, is := errors.AsType[*model.Error](err); is && refused.Fields != nil {
		maps.Copy(problems, refused.Fields)
	} else if err != nil {
		return nil, err
	}
	if err := t.dropOwnDraft(caller); err != nil {
		return nil, err
	}
	status := http.StatusUnprocessableEntity
	if other, err := t.tx.InstanceNamed(t.ctx, i.Name); err == nil && other.DestroyedAt == 0 {
		problems["name"], status = "An instance already has this name. Choose another.", http.StatusConflict
		if isBeingAdopted(other) && caller.Sees(other.Team) {
			problems["name"] = "An adoption already has this name. An administrator must cancel its run first, or choose another name."
		} else if other.Status == model.InstanceDraft && caller.Sees(other.Team) {
			problems["name"] = "A draft already has this name. Find it among the instances, to deploy or discard it, or choose another name."
		}
	} else if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	namesakes, err := t.tx.InstancesOfStack(t.ctx, i.Project, i.Stack)
	if err != nil {
		return nil, err
	}
	if other, owned := lo.Find(namesakes, func(other store.Instance) bool { return t.p.mayShareStack(i, &other) }); owned {
		problems["stack"], status = "Instance "+other.Name+" already owns this stack.", http.StatusConflict
		if isBeingAdopted(&other) {
			problems["stack"] = "This stack is already being adopted as " + other.Name + "."
		}
	}
	if refused, is := errors.AsType[*model.Error](problems.Err()); is {
		refused.Status = status
		return nil, refused
	}
	if err := t.checkQuota(i.Team); err != nil {
		return nil, err
	}
	if err := t.put(i); err != nil {
		return nil, err
	}
	if err := t.storeRevision(caller, revision); err != nil {
		return nil, err
	}
	terms := termsOf(request.RequestOptions)
	if request.CopyOf != "" {
		original, err := findVisible(t.ctx, t.tx.Reader, caller, request.CopyOf)
		if err != nil {
			return nil, err
		}
		terms.CopyOf = original.Name
	}
	return t.queueDeploy(caller, revision, store.Run{Terms: terms})
}
