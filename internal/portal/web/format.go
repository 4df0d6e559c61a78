package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"html/template"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

var functions = template.FuncMap{
	"asset":    func(name string) string { return assetPaths()[name] },
	"icon":     icon,
	"badge":    badge,
	"moment":   moment,
	"took":     took,
	"count":    count,
	"initial":  func(text string) string { return capital(fmt.Sprintf("%.1s", text)) },
	"hue":      func(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) % 6 },
	"kind":     kindOf,
	"tally":    tally,
	"members":  func(r model.Rollout, status model.MemberStatus) int { return r.Statuses[status] },
	"join":     func(items []string) string { return strings.Join(items, ", ") },
	"words":    func(status any) string { return strings.ReplaceAll(fmt.Sprint(status), "-", " ") },
	"pathOf":   pathOf,
	"markdown": markdown,
}

// The tones are classes of the stylesheet.
const (
	quiet = "quiet"
	busy  = "busy"
	good  = "good"
	warn  = "warn"
	bad   = "bad"
)

// tones has the tone of each status of instances, runs, resources, rollouts and tokens. Any other status is quiet.
var tones = map[string]string{
	"running": busy, "deploying": busy, "refreshing": busy, "destroying": busy, "previewing": busy, "previewing-consumers": busy,
	"ready": good, "succeeded": good, "finished": good, "done": good, "live": good,
	"awaiting-approval": warn, "awaiting-confirmation": warn, "previewed": warn, "paused": warn, "interrupted": warn, "outdated": warn,
	"failed": bad, "rejected": bad, "stopped": bad, "preview-failed": bad,
}

func statusWords[S ~string](status S) string {
	return capital(strings.ReplaceAll(string(status), "-", " "))
}

// badge and ago build their HTML in Go, which is faster than a template for a list that calls them on every row. badge
// takes a status of any type.
func badge(of any) template.HTML {
	status := fmt.Sprint(of)
	return template.HTML(`<span class="badge ` + cmp.Or(tones[status], quiet) + `">` + template.HTMLEscapeString(statusWords(status)) + `</span>`)
}

func ago(t, now time.Time) template.HTML {
	words := "just now"
	const day = 24 * time.Hour
	if ahead := t.Sub(now); ahead > 2*day {
		// Rounding down would give a new instance of seven days only six.
		words = humanize.RelTime(time.Time{}.Add(ahead.Round(day)), time.Time{}, "ago", "from now")
	} else if ahead.Abs() >= time.Minute {
		words = humanize.RelTime(t, now, "ago", "from now")
	} else if t.After(now) {
		words = "less than a minute from now"
	}
	return template.HTML(`<time datetime="` + t.UTC().Format(time.RFC3339) + `" title="` + moment(t) + `">` + words + `</time>`)
}

func moment(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

func took(r model.Run) string {
	if r.StartedAt.IsZero() || r.EndedAt.IsZero() {
		return ""
	}
	return max(r.EndedAt.Sub(r.StartedAt).Round(time.Second), time.Second).String()
}

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// kindOf gives "Bucket" for aws:s3/bucket:Bucket.
func kindOf(resourceType string) string {
	if strings.HasPrefix(resourceType, "pulumi:providers:") {
		return "Provider"
	}
	return resourceType[strings.LastIndex(resourceType, ":")+1:]
}

// actions are in the order of how much they should worry someone.
var actions = []string{run.ActionDelete, run.ActionReplace, run.ActionRisk, run.ActionUpdate, run.ActionCreate, run.ActionImport}

// actionCount is how many resources have one action.
type actionCount struct {
	Action string
	Count  int
}

func tally(changes map[string]int) (counts []actionCount) {
	for _, action := range actions {
		if changes[action] > 0 {
			counts = append(counts, actionCount{action, changes[action]})
		}
	}
	return counts
}

// nameOrID returns what identifies an instance in a URL: its name or, once it is destroyed and another may take the name,
// its ID.
func nameOrID(instance model.Instance) string {
	if instance.Status == model.InstanceDestroyed {
		return instance.ID
	}
	return instance.Name
}

func pathOf(instance model.Instance) string { return instancePath(nameOrID(instance)) }

func formatValue(value any) string {
	if text, is := value.(string); is {
		return text
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if encoder.Encode(value) != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSpace(out.String())
}

func isWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && (address.Scheme == "https" || address.Scheme == "http") && address.Host != "" && !strings.ContainsFunc(text, unicode.IsSpace)
}
