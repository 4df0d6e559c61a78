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

func (req *pageRequest) confirmControl(name string) control {
	return req.control(control{Name: "confirm", Kind: kindText, Label: "Type " + name + " to confirm", Required: true, Pattern: regexp.QuoteMeta(name)})
}

func (req *pageRequest) managePage() error {
	instance, err := req.instance("manage")
	if err != nil {
		return err
	}
	return req.render("manage", page{Title: "Manage " + instance.Name, Section: "instances", Data: struct {
		instanceView
		By, NewTeam, ShareWith, Confirm control
	}{
		instance,
		req.control(control{Name: "by", Kind: kindText, Label: "Extend by", Optional: true, Hint: "Such as 8h or 2d. If empty, the target's usual lifetime."}),
		req.control(control{Name: "team", Kind: kindSelect, Label: "New team", Options: optionsOf(instance.Can.Transfer)}),
		req.control(control{Name: "with", Kind: kindSelect, Label: "Share with", Options: optionsOf(lo.Without(instance.Can.Share, instance.SharedWith...))}),
		req.confirmControl(instance.Name),
	}})
}

// queue returns a handler for a request that needs no input. It redirects to the request's run.
func queue(ask func(*portal.Portal, context.Context, *auth.Caller, string) (model.Run, error)) func(*pageRequest) error {
	return func(req *pageRequest) error {
		queued, err := ask(req.portal, req.ctx, req.caller, req.name())
		return req.redirectOrShowAgain(err, runPath(queued.ID), req.managePage)
	}
}

func (req *pageRequest) extend() error {
	expiry, err := req.portal.Extend(req.ctx, req.caller, req.name(), req.value("by"))
	return req.redirectOrShowAgain(err, instancePath(req.name())+"?done="+lo.Ternary(expiry.Limited, "limited", "extended"), req.managePage)
}

func (req *pageRequest) transfer() error {
	err := req.portal.Transfer(req.ctx, req.caller, req.name(), req.value("team"))
	return req.redirectOrShowAgain(err, instancePath(req.name())+"?done=transferred", req.managePage)
}

func (req *pageRequest) protect() error {
	return req.backToManage(req.portal.Protect(req.ctx, req.caller, req.name()), "protected")
}

func (req *pageRequest) unprotect() error {
	return req.backToManage(req.portal.Unprotect(req.ctx, req.caller, req.name()), "unprotected")
}

func (req *pageRequest) share() error {
	return req.backToManage(req.portal.Share(req.ctx, req.caller, req.name(), req.value("with")), "shared")
}

func (req *pageRequest) unshare() error {
	return req.backToManage(req.portal.Unshare(req.ctx, req.caller, req.name(), req.value("with")), "unshared")
}

// backToManage shows the manage page again, with a notice or a refusal.
func (req *pageRequest) backToManage(err error, done string) error {
	return req.redirectOrShowAgain(err, instancePath(req.name())+"/manage?done="+done, req.managePage)
}

func (req *pageRequest) forget() error {
	return req.redirectOrShowAgain(req.portal.Forget(req.ctx, req.caller, req.name(), req.value("confirm")), "/instances?done=forgotten", req.managePage)
}

func (req *pageRequest) destroyPage() error {
	instance, err := req.instance("")
	if err != nil {
		return err
	}
	switch {
	case instance.Can.Destroy && instance.Kept != "":
		return model.Conflict("%s", instance.Kept)
	case instance.Can.Destroy:
	case req.refused != nil:
		return req.refused
	case instance.Status == model.InstanceDestroying, instance.Status == model.InstanceDestroyed:
		return req.redirect(instance.Path)
	default:
		return &model.Error{Status: http.StatusForbidden, Message: "You may not destroy " + instance.Name + ". Ask the platform team for the right."}
	}
	return req.render("destroy", page{Title: "Destroy " + instance.Name, Section: "instances", Data: struct {
		instanceView
		Tree    []*resourceNode
		Confirm control
		Gated   bool
		Waiting []model.Run
	}{
		instance, treeOf(instance), req.confirmControl(instance.Name), len(instance.Resources) > 0 && req.portal.DeletionNeedsApproval(instance.Target),
		lo.Filter(instance.OpenRuns, func(r model.Run, _ int) bool { return r.Status.Waiting() }),
	}})
}

func (req *pageRequest) destroy() error {
	request := model.DestroyRequest{Confirm: req.value("confirm"), RequestOptions: model.RequestOptions{Displace: req.displace(), RequestKey: req.requestKey()}}
	queued, err := req.portal.Destroy(req.ctx, req.caller, req.name(), request)
	return req.redirectOrShowAgain(err, runPath(queued.ID), req.destroyPage)
}
