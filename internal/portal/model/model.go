// Package model has the portal's requests, responses and statuses. It is all that a client needs to know.
package model

import "time"

// Constants that the API and its clients share.
const (
	// APIPrefix comes before every route.
	APIPrefix = "/api/v1"
	// Heartbeat is the longest that a stream of events stays silent. Proxies cut idle connections.
	Heartbeat = 15 * time.Second
)

// ProblemType is the content type of a Problem.
const ProblemType = "application/problem+json"

// Problem is the body of every error, in the form of RFC 9457.
type Problem struct {
	Status int               `json:"status"`
	Title  string            `json:"title"`
	Detail string            `json:"detail" doc:"The cause and the way out, for people"`
	Fields map[string]string `json:"fields,omitempty" doc:"A message for each wrong input, by its name in the request: name, or parameters.KEY"`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (*Problem) ContentType(string) string { return ProblemType }
