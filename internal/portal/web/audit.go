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

// auditQuery reads the audit page's filters. The days are in UTC, and both are included.
func (req *pageRequest) auditQuery() (model.AuditQuery, error) {
	runID, err := req.number("run")
	query := model.AuditQuery{
		Paging: req.paging(), Search: req.value("search"), Action: req.value("action"), Target: req.value("target"), Instance: req.value("instance"), Run: int64(runID),
	}
	if err != nil {
		return query, err
	}
	for name, bound := range map[string]*time.Time{"since": &query.Since, "until": &query.Until} {
		if req.value(name) == "" {
			continue
		}
		day, err := time.Parse(time.DateOnly, req.value(name))
		if err != nil {
			return query, model.Invalid(name, "Enter a day such as 2026-01-31.")
		}
		if *bound = day; name == "until" {
			*bound = day.AddDate(0, 0, 1)
		}
	}
	return query, nil
}

func (req *pageRequest) auditPage() error {
	query, err := req.auditQuery()
	if err != nil {
		return err
	}
	entries, err := req.portal.Auth.Audit(req.ctx, req.caller, query)
	if err != nil {
		return err
	}
	actions, err := req.portal.Auth.AuditActions(req.ctx)
	if err != nil {
		return err
	}
	filters := []control{req.filter("action", "Action", "Any action", optionsOf(actions))}
	if _, targets := req.portal.Places(req.caller); len(targets) > 1 || query.Target != "" {
		filters = append(filters, req.filter("target", "Target", "Any target", optionsOf(targets)))
	}
	return req.render("audit", page{Title: "Audit log", Section: "audit", Data: struct {
		model.AuditQuery
		From, To  string
		Filters   []control
		CSV, JSON string
		Items     []model.AuditEntry
		Pager     pager
	}{
		query, req.value("since"), req.value("until"), filters,
		req.linkWith("/audit.csv", ""), req.linkWith("/audit.json", ""), entries.Items, req.pager(entries.Next),
	}})
}

// escapeFormula keeps a spreadsheet from running a cell as a formula.
func escapeFormula(cell string) string {
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0 || strings.IndexAny(cell, "\t\r\n") == 0 {
		return "'" + cell
	}
	return cell
}

func (req *pageRequest) auditCSV() error {
	query, err := req.auditQuery()
	if err != nil {
		return err
	}
	req.attach("audit.csv", "text/csv; charset=utf-8")
	out := csv.NewWriter(req.w)
	_ = out.Write([]string{"id", "at", "actor", "actorId", "action", "team", "instance", "run", "detail", "target"})
	err = req.portal.Auth.ExportAudit(req.ctx, req.caller, query, func(e model.AuditEntry) error {
		runID := ""
		if e.Run != 0 {
			runID = strconv.FormatInt(e.Run, 10)
		}
		return out.Write([]string{
			strconv.FormatInt(e.ID, 10), e.At.UTC().Format(time.RFC3339), escapeFormula(e.Actor), escapeFormula(e.ActorID), escapeFormula(e.Action),
			escapeFormula(e.Team), escapeFormula(e.Instance), runID, escapeFormula(e.Detail), escapeFormula(e.Target),
		})
	})
	out.Flush()
	return req.abort(cmp.Or(err, out.Error()))
}

func (req *pageRequest) auditJSON() error {
	query, err := req.auditQuery()
	if err != nil {
		return err
	}
	req.attach("audit.json", "application/json")
	_, _ = io.WriteString(req.w, "[")
	separator := "\n"
	err = req.portal.Auth.ExportAudit(req.ctx, req.caller, query, func(entry model.AuditEntry) error {
		line, err := json.Marshal(entry)
		if err == nil {
			_, err = fmt.Fprintf(req.w, "%s%s", separator, line)
		}
		separator = ",\n"
		return err
	})
	if err == nil {
		_, err = io.WriteString(req.w, "\n]\n")
	}
	return req.abort(err)
}
