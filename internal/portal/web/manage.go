package web

import (
	"context"
	"net/http"
	"regexp"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func (v *visit) confirmControl(name string) control {
	return v.control(control{Name: "confirm", Kind: kindText, Label: "Type " + name + " to confirm", Required: true, Pattern: regexp.QuoteMeta(name)})
}

func (v *visit) managePage() error {
	instance, err := v.instance("manage")
	if err != nil {
		return err
	}
	return v.render("manage", page{Title: "Manage " + instance.Name, Section: "instances", Data: struct {
		instanceView
		By, NewTeam, Friend, Confirm control
	}{
		instance,
		v.control(control{Name: "by", Kind: kindText, Label: "Extend by", Optional: true, Hint: "Such as 8h or 2d. If empty, the target's usual lifetime."}),
		v.control(control{Name: "team", Kind: kindSelect, Label: "New team", Options: optionsOf(instance.Can.Transfer)}),
		v.control(control{Name: "with", Kind: kindSelect, Label: "Share with", Options: optionsOf(lo.Without(instance.Can.Share, instance.SharedWith...))}),
		v.confirmControl(instance.Name),
	}})
}

// queue serves a request that needs no input, and leads to its run.
func queue(ask func(*portal.Portal, context.Context, *auth.Caller, string) (model.Run, error)) func(*visit) error {
	return func(v *visit) error {
		queued, err := ask(v.portal, v.ctx, v.caller, v.name())
		return v.proceed(err, runPath(queued.ID), v.managePage)
	}
}

func (v *visit) extend() error {
	expiry, err := v.portal.Extend(v.ctx, v.caller, v.name(), v.value("by"))
	return v.proceed(err, instancePath(v.name())+"?done="+lo.Ternary(expiry.Limited, "limited", "extended"), v.managePage)
}

func (v *visit) transfer() error {
	err := v.portal.Transfer(v.ctx, v.caller, v.name(), v.value("team"))
	return v.proceed(err, instancePath(v.name())+"?done=transferred", v.managePage)
}

func (v *visit) protect() error {
	return v.managed(v.portal.Protect(v.ctx, v.caller, v.name()), "protected")
}

func (v *visit) unprotect() error {
	return v.managed(v.portal.Unprotect(v.ctx, v.caller, v.name()), "unprotected")
}

func (v *visit) share() error {
	return v.managed(v.portal.Share(v.ctx, v.caller, v.name(), v.value("with")), "shared")
}

func (v *visit) unshare() error {
	return v.managed(v.portal.Unshare(v.ctx, v.caller, v.name(), v.value("with")), "unshared")
}

// managed stays on the page, with a notice or a refusal.
func (v *visit) managed(err error, done string) error {
	return v.proceed(err, instancePath(v.name())+"/manage?done="+done, v.managePage)
}

func (v *visit) forget() error {
	return v.proceed(v.portal.Forget(v.ctx, v.caller, v.name(), v.value("confirm")), "/instances?done=forgotten", v.managePage)
}

func (v *visit) destroyPage() error {
	instance, err := v.instance("")
	if err != nil {
		return err
	}
	switch {
	case instance.Can.Destroy && instance.Kept != "":
		return model.Conflict("%s", instance.Kept)
	case instance.Can.Destroy:
	case v.refused != nil:
		return v.refused
	case instance.Status == model.InstanceDestroying, instance.Status == model.InstanceDestroyed:
		return v.redirect(instance.Path)
	default:
		return &model.Error{Status: http.StatusForbidden, Message: "You may not destroy " + instance.Name + ". Ask the platform team for the right."}
	}
	return v.render("destroy", page{Title: "Destroy " + instance.Name, Section: "instances", Data: struct {
		instanceView
		Tree    []*branch
		Confirm control
		Gated   bool
		Waiting []model.Run
	}{
		instance, treeOf(instance), v.confirmControl(instance.Name), len(instance.Resources) > 0 && v.portal.Guards(instance.Target),
		lo.Filter(instance.OpenRuns, func(r model.Run, _ int) bool { return r.Status.Waiting() }),
	}})
}

func (v *visit) destroy() error {
	request := model.DestroyRequest{Confirm: v.value("confirm"), Asking: model.Asking{Displace: v.displace(), RequestKey: v.requestKey()}}
	queued, err := v.portal.Destroy(v.ctx, v.caller, v.name(), request)
	return v.proceed(err, runPath(queued.ID), v.destroyPage)
}
