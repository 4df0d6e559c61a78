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

// mostMembers of a group are listed, unless all are asked for.
const mostMembers = 50

func (v *visit) fleetPage() error {
	fleet, err := v.rollouts.Fleet(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render("fleet", page{Title: "Fleet", Section: "fleet", Data: fleet})
}

func (v *visit) rolloutsPage() error {
	rollouts, err := v.rollouts.Rollouts(v.ctx, v.caller)
	if err != nil {
		return err
	}
	data := struct {
		Items    []model.Rollout
		Controls []control
	}{Items: rollouts}
	if templates := v.portal.Templates(v.caller, ""); len(templates) > 0 {
		data.Controls = v.rolloutControls(templates)
	}
	return v.render("rollouts", page{Title: "Rollouts", Section: "rollouts", Data: data})
}

func (v *visit) rolloutControls(templates []model.Template) []control {
	var names []string
	for _, template := range templates {
		names = append(names, template.Name)
	}
	chosen := templates[max(0, slices.Index(names, v.value("template")))]
	_, targets := v.portal.Places(v.caller)
	return []control{
		v.judged(control{Name: "template", Kind: kindSelect, Label: "Template", Value: chosen.Name, Options: optionsOf(names), Reshapes: true}),
		v.control(control{Name: "version", Kind: kindSelect, Label: "To version", Options: versionOptions(chosen.Versions, chosen.Latest, chosen.Latest, "latest"), Value: chosen.Latest}),
		v.control(control{Name: "ref", Kind: kindText, Label: "Or try a branch", Optional: true}),
		v.filter("target", "On target", "Every target", optionsOf(targets)),
	}
}

func (v *visit) previewRollout() error {
	if v.isReshaping() {
		v.r.PostForm.Del("version")
		return v.rolloutsPage()
	}
	request := model.RolloutRequest{Template: v.value("template"), Ref: v.value("ref"), Target: v.value("target")}
	if request.Ref == "" {
		request.Version = v.value("version")
	}
	previewing, err := v.rollouts.PreviewRollout(v.ctx, v.caller, request)
	return v.proceed(err, rolloutPath(previewing.ID), v.rolloutsPage)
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
	if all || len(g.Members) < mostMembers || member.Status == model.MemberFailed {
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

func (v *visit) rolloutPage() error {
	detail, err := v.rollouts.Rollout(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	data := struct {
		model.RolloutDetail
		Tiles, Waves, Rest []*group
		Plan               []control
		// Reached of Total have been previewed or, once there are waves, upgraded.
		Reached, Total int
		// Counts has the instances of each status, and those that would lose something or be downgraded.
		Counts map[string]int
	}{RolloutDetail: detail}
	data.Counts = lo.MapKeys(detail.Statuses, func(_ int, status model.MemberStatus) string { return string(status) })
	data.Counts["removing"] = lo.CountBy(detail.Members, func(m model.RolloutMember) bool { return m.Removes && m.Status == model.MemberWaiting })
	data.Counts["downgrading"] = detail.Verdicts[model.VerdictDowngrade]
	data.Waves, data.Rest = groupsOf(detail.Members, v.value("all") != "")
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
		v.control(control{Name: "canary", Kind: kindNumber, Label: "Instances in each target's canary", Value: "1", Min: "1", Step: "1"}),
		v.control(control{Name: "waveSize", Kind: kindNumber, Label: "Instances in each wave", Value: "10", Min: "1", Step: "1"}),
	}
	p := page{Title: fmt.Sprintf("Rollout of %s %s", detail.Template, detail.Version), Section: "rollouts", Data: data}
	if detail.Active() || detail.Statuses[model.MemberDeploying] > 0 {
		p.Live = live{Source: rolloutPath(detail.ID) + "?" + v.r.URL.Query().Encode(), State: digest(fmt.Sprint(detail.Status, detail.Statuses))}
	}
	return v.render("rollout", p)
}

func (v *visit) startRollout() error {
	canary, canaryErr := v.number("canary")
	waveSize, err := v.number("waveSize")
	if err = cmp.Or(canaryErr, err); err == nil {
		_, err = v.rollouts.StartRollout(v.ctx, v.caller, v.id(), model.WavePlan{
			Canary: canary, WaveSize: waveSize, AllowRemovals: v.value("allowRemovals") != "", AllowDowngrades: v.value("allowDowngrades") != "",
		})
	}
	return v.proceed(err, rolloutPath(v.id()), v.rolloutPage)
}

func (v *visit) resumeRollout() error {
	_, err := v.rollouts.ResumeRollout(v.ctx, v.caller, v.id(), v.value("skipFailed") != "")
	return v.proceed(err, rolloutPath(v.id()), v.rolloutPage)
}

func steerRollout(steer func(*rollout.Service, context.Context, *auth.Caller, int64) (model.Rollout, error)) func(*visit) error {
	return func(v *visit) error {
		_, err := steer(v.rollouts, v.ctx, v.caller, v.id())
		return v.proceed(err, rolloutPath(v.id()), v.rolloutPage)
	}
}
