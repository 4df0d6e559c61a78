package model

import "time"

// Notice is the body of a webhook's request.
type Notice struct {
	Event    string    `json:"event"`
	At       time.Time `json:"at"`
	Instance string    `json:"instance"`
	Team     string    `json:"team"`
	Template string    `json:"template"`
	Target   string    `json:"target"`
	Run      int64     `json:"run,omitempty"`
	Status   RunStatus `json:"status,omitempty"`
	Message  string    `json:"message"`
	URL      string    `json:"url"`
}
