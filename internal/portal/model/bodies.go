package model

import "time"

// Decision goes with an approval or a rejection.
type Decision struct {
	Comment string `json:"comment,omitempty"`
}

// RevealRequest picks secret outputs.
type RevealRequest struct {
	Output string `json:"output,omitempty" doc:"The default is all"`
}

// ExtendRequest postpones an instance's expiry.
type ExtendRequest struct {
	By string `json:"by,omitempty" doc:"Such as 8h or 7d. The default is the target's lifetime"`
}

// Expiry is when an instance will be destroyed.
type Expiry struct {
	ExpiresAt time.Time `json:"expiresAt"`
	Limited   bool      `json:"limited,omitempty" doc:"The target's limit allowed less than was asked for"`
}

// TransferRequest names an instance's next owner, or a team to share it with.
type TransferRequest struct {
	Team string `json:"team"`
}

// ForgetRequest confirms that an instance is to leave the portal.
type ForgetRequest struct {
	Confirm string `json:"confirm" doc:"The instance's name"`
}

// ResumeRequest says how a rollout goes on.
type ResumeRequest struct {
	SkipFailed bool `json:"skipFailed,omitempty" doc:"Skip the instances that failed, instead of trying them again"`
}

// Places are the teams that the caller sees, and the targets open to any of them.
type Places struct {
	Teams   []string `json:"teams"`
	Targets []string `json:"targets"`
}
