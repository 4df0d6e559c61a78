package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/rollout"
)

// maxMembersListed is how many members of a group are listed, unless the user asks for all.
const maxMembersListed = 50

func (req *pageRequest) fleetPage() error {
	fleet, err := req.rollouts.Fleet(req.ctx, req.caller)
	if err != nil {
		return err
	}
	return req.render("fleet", page{Title: "Fleet", Section: "fleet", Data: fleet})
}

func (req *pageRequest) rolloutsPage() error {
	rollouts, err := req.rollouts.Rollouts(req.ctx, req.caller)
	if err != nil {
		return err
	}
	data := struct {
		Items    []model.Rollout
		Controls []control
	}{Items: rollouts}
	if templates := req.portal.Templates(req.caller, ""); len(templates) > 0 {
		data.Controls = req.rolloutControls(templates)
	}
	return req.render("rollouts", page{Title: "Rollouts", Section: "rollouts", Data: data})
}

func (req *pageRequest) rolloutControls(templates []model.Template) []control {
	var names []string
	for _, template := range templates {
		names = append(names, template.Name)
	}
	chosen := templates[max(0, slices.Index(names, req.value("template")))]
	_, targets := req.portal.Places(req.caller)
	return []control{
		req.withError(control{Name: "template", Kind: kindSelect, Label: "Template", Value: chosen.Name, Options: optionsOf(names), Reshapes: true}),
		req.control(control{Name: "version", Kind: kindSelect, Label: "To version", Options: versionOptions(chosen.Versions, chosen.Latest, chosen.Latest, "latest"), Value: chosen.Latest}),
		req.control(control{Name: "ref", Kind: kindText, Label: "Or try a branch", Optional: true}),
		req.filter("target", "On target", "Every target", optionsOf(targets)),
	}
}

func (req *pageRequest) previewRollout() error {
	if req.isReshaping() {
		req.r.PostForm.Del("version")
		return req.rolloutsPage()
	}
	request := model.RolloutRequest{Template: req.value("template"), Ref: req.value("ref"), Target: req.value("target")}
	if request.Ref == "" {
		request.Version = req.value("version")
	}
	previewing, err := req.rollouts.PreviewRollout(req.ctx, req.caller, request)
	return req.redirectOrShowAgain(err, rolloutPath(previewing.ID), req.rolloutsPage)
}

// group is the members of a rollout that share a wave or a verdict.
type group struct {
	Title, Help, Tone string
	Count, Done       int
	Members           []model.RolloutMember
}

var verdicts = []struct {
	verdict           model.Verdict
	title, help, tone string
}{
	{model.VerdictRemoves, "Replaces or deletes", "These would lose what a resource holds. They are left out unless you include them.", bad},
	{model.VerdictNeedsInput, "Needs input", "The version wants a value that these lack. Upgrade each with its own form.", warn},
	{model.VerdictDowngrade, "Downgrade", "These are on a newer version. They are left out unless you include them.", warn},
	{model.VerdictBusy, "Busy", "These have someone's change that is open or unfinished, so they are left out.", warn},
	{model.VerdictFails, "Fails", "Their previews failed, so they are left out.", bad},
	{model.VerdictUpdates, "Updates", "These change in place.", busy},
	{model.VerdictUnchanged, "Unchanged", "Only their version changes.", good},
	{"", "Not previewed yet", "", quiet},
}

func (g *group) add(member model.RolloutMember, all bool) {
	if g.Count++; member.Status == model.MemberDone {
		g.Done++
	}
	if all || len(g.Members) < maxMembersListed || member.Status == model.MemberFailed {
		g.Members = append(g.Members, member)
	}
}

func waveTitle(member model.RolloutMember, number int) string {
	title := lo.Ternary(member.Canary, "Canary", fmt.Sprint("Wave ", number))
	if member.Target != catalog.Default {
		title += " on " + member.Target
	}
	return title
}

// groupsOf puts each member in its wave or, if it has none, with those of its verdict.
func groupsOf(members []model.RolloutMember, all bool) (waves, rest []*group) {
	byVerdict := map[model.Verdict]*group{}
	for _, kind := range verdicts {
		byVerdict[kind.verdict] = &group{Title: kind.title, Help: kind.help, Tone: kind.tone}
		rest = append(rest, byVerdict[kind.verdict])
	}
	wave := 0
	for _, member := range members {
		if member.Wave > 0 {
			if member.Wave != wave {
				wave, waves = member.Wave, append(waves, &group{Title: waveTitle(member, len(waves)+1)})
			}
			waves[len(waves)-1].add(member, all)
		} else {
			cmp.Or(byVerdict[member.Verdict], byVerdict[""]).add(member, all)
		}
	}
	return waves, slices.DeleteFunc(rest, func(g *group) bool { return g.Count == 0 })
}

func (req *pageRequest) rolloutPage() error {
	detail, err := req.rollouts.Rollout(req.ctx, req.caller, req.id())
	if err != nil {
		return err
	}
	data := struct {
		model.RolloutDetail
		Tiles, Waves, Rest []*group
		Plan               []control
		// Reached of Total members have been previewed or, once there are waves, upgraded.
		Reached, Total int
		// Counts has the number of members of each status, and under "removing" and "downgrading" of those verdicts.
		Counts map[string]int
	}{RolloutDetail: detail}
	data.Counts = lo.MapKeys(detail.Statuses, func(_ int, status model.MemberStatus) string { return string(status) })
	data.Counts["removing"] = lo.CountBy(detail.Members, func(m model.RolloutMember) bool { return m.Removes && m.Status == model.MemberWaiting })
	data.Counts["downgrading"] = detail.Verdicts[model.VerdictDowngrade]
	data.Waves, data.Rest = groupsOf(detail.Members, req.value("all") != "")
	for _, kind := range slices.Backward(verdicts[:len(verdicts)-1]) {
		data.Tiles = append(data.Tiles, &group{Title: kind.title, Tone: kind.tone, Count: detail.Verdicts[kind.verdict]})
		data.Reached, data.Total = data.Reached+detail.Verdicts[kind.verdict], len(detail.Members)
	}
	if len(data.Waves) > 0 {
		data.Reached, data.Total = 0, 0
		for _, wave := range data.Waves {
			data.Reached, data.Total = data.Reached+wave.Done, data.Total+wave.Count
		}
	}
	data.Plan = []control{
		req.control(control{Name: "canary", Kind: kindNumber, Label: "Instances in each target's canary", Value: "1", Min: "1", Step: "1"}),
		req.control(control{Name: "waveSize", Kind: kindNumber, Label: "Instances in each wave", Value: "10", Min: "1", Step: "1"}),
	}
	p := page{Title: fmt.Sprintf("Rollout of %s %s", detail.Template, detail.Version), Section: "rollouts", Data: data}
	if detail.Active() || detail.Statuses[model.MemberDeploying] > 0 {
		p.Live = live{Source: rolloutPath(detail.ID) + "?" + req.r.URL.Query().Encode(), State: digest(fmt.Sprint(detail.Status, detail.Statuses))}
	}
	return req.render("rollout", p)
}

func (req *pageRequest) startRollout() error {
	canary, canaryErr := req.number("canary")
	waveSize, err := req.number("waveSize")
	if err = cmp.Or(canaryErr, err); err == nil {
		_, err = req.rollouts.StartRollout(req.ctx, req.caller, req.id(), model.WavePlan{
			Canary: canary, WaveSize: waveSize, AllowRemovals: req.value("allowRemovals") != "", AllowDowngrades: req.value("allowDowngrades") != "",
		})
	}
	return req.redirectOrShowAgain(err, rolloutPath(req.id()), req.rolloutPage)
}

func (req *pageRequest) resumeRollout() error {
	_, err := req.rollouts.ResumeRollout(req.ctx, req.caller, req.id(), req.value("skipFailed") != "")
	return req.redirectOrShowAgain(err, rolloutPath(req.id()), req.rolloutPage)
}

func rolloutAction(action func(*rollout.Service, context.Context, *auth.Caller, int64) (model.Rollout, error)) func(*pageRequest) error {
	return func(req *pageRequest) error {
		_, err := action(req.rollouts, req.ctx, req.caller, req.id())
		return req.redirectOrShowAgain(err, rolloutPath(req.id()), req.rolloutPage)
	}
}
