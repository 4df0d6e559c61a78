package model

import "time"

// AuditEntry says who did what.
type AuditEntry struct {
	ID       int64     `json:"id"`
	At       time.Time `json:"at"`
	Actor    string    `json:"actor"`
	ActorID  string    `json:"actorId"`
	Action   string    `json:"action"`
	Team     string    `json:"team,omitempty"`
	Target   string    `json:"target,omitempty"`
	Instance string    `json:"instance,omitempty"`
	Run      int64     `json:"run,omitempty"`
	Detail   string    `json:"detail,omitempty"`
}

// AuditQuery filters the audit log. An empty field matches every entry.
type AuditQuery struct {
	Paging
	Search   string    `query:"search" doc:"Words that must all appear. A run is found by its number, as in: run 12"`
	Actor    string    `query:"actor"`
	Action   string    `query:"action"`
	Target   string    `query:"target"`
	Instance string    `query:"instance"`
	Run      int64     `query:"run" minimum:"0"`
	Since    time.Time `query:"since"`
	Until    time.Time `query:"until"`
}
