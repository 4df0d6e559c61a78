package web

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// auditQuery takes days in UTC, and includes both of them.
func (v *visit) auditQuery() (model.AuditQuery, error) {
	runID, err := v.number("run")
	query := model.AuditQuery{
		Paging: v.paging(), Search: v.value("search"), Action: v.value("action"), Target: v.value("target"), Instance: v.value("instance"), Run: int64(runID),
	}
	if err != nil {
		return query, err
	}
	for name, bound := range map[string]*time.Time{"since": &query.Since, "until": &query.Until} {
		if v.value(name) == "" {
			continue
		}
		day, err := time.Parse(time.DateOnly, v.value(name))
		if err != nil {
			return query, invalid(name, "Enter a day such as 2026-01-31.")
		}
		if *bound = day; name == "until" {
			*bound = day.AddDate(0, 0, 1)
		}
	}
	return query, nil
}

func (v *visit) auditPage() error {
	query, err := v.auditQuery()
	if err != nil {
		return err
	}
	entries, err := v.portal.People.Audit(v.ctx, v.caller, query)
	if err != nil {
		return err
	}
	actions, err := v.portal.People.AuditActions(v.ctx)
	if err != nil {
		return err
	}
	filters := []control{v.filter("action", "Action", "Any action", optionsOf(actions))}
	if _, targets := v.portal.Places(v.caller); len(targets) > 1 || query.Target != "" {
		filters = append(filters, v.filter("target", "Target", "Any target", optionsOf(targets)))
	}
	return v.render("audit", page{Title: "Audit log", Section: "audit", Data: struct {
		model.AuditQuery
		From, To  string
		Filters   []control
		CSV, JSON string
		Items     []model.AuditEntry
		Pager     pager
	}{
		query, v.value("since"), v.value("until"), filters,
		v.linkWith("/audit.csv", ""), v.linkWith("/audit.json", ""), entries.Items, v.pager(entries.Next),
	}})
}

// inert keeps a spreadsheet from taking a cell for a formula.
func inert(cell string) string {
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0 || strings.IndexAny(cell, "\t\r\n") == 0 {
		return "'" + cell
	}
	return cell
}

func (v *visit) auditCSV() error {
	query, err := v.auditQuery()
	if err != nil {
		return err
	}
	v.attach("audit.csv", "text/csv; charset=utf-8")
	out := csv.NewWriter(v.w)
	_ = out.Write([]string{"id", "at", "actor", "actorId", "action", "team", "instance", "run", "detail", "target"})
	err = v.portal.People.ExportAudit(v.ctx, v.caller, query, func(e model.AuditEntry) error {
		runID := ""
		if e.Run != 0 {
			runID = strconv.FormatInt(e.Run, 10)
		}
		return out.Write([]string{
			strconv.FormatInt(e.ID, 10), e.At.UTC().Format(time.RFC3339), inert(e.Actor), inert(e.ActorID), inert(e.Action),
			inert(e.Team), inert(e.Instance), runID, inert(e.Detail), inert(e.Target),
		})
	})
	out.Flush()
	return v.abort(cmp.Or(err, out.Error()))
}

func (v *visit) auditJSON() error {
	query, err := v.auditQuery()
	if err != nil {
		return err
	}
	v.attach("audit.json", "application/json")
	_, _ = io.WriteString(v.w, "[")
	separator := "\n"
	err = v.portal.People.ExportAudit(v.ctx, v.caller, query, func(entry model.AuditEntry) error {
		line, err := json.Marshal(entry)
		if err == nil {
			_, err = fmt.Fprintf(v.w, "%s%s", separator, line)
		}
		separator = ",\n"
		return err
	})
	if err == nil {
		_, err = io.WriteString(v.w, "\n]\n")
	}
	return v.abort(err)
}
