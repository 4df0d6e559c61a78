package run

// Repairs are decisions about a stack's state. None changes a real resource.
// Each names a resource by its name or its URN.
type Repairs struct {
	// Imports maps a resource to the ID that it exists under.
	Imports map[string]string `json:"imports,omitempty"`
	// Discards are interrupted creates that left nothing, and the IDs of journals that have been dealt with.
	Discards []string `json:"discards,omitempty"`
	// Forgets are resources to drop from the state without deleting them.
	Forgets []string `json:"forgets,omitempty"`
}

// Count is the number of decisions.
func (r Repairs) Count() int { return len(r.Imports) + len(r.Discards) + len(r.Forgets) }

// Undecided is what stops a stack's updates and destroys until someone decides on it.
type Undecided struct {
	Creates  []PendingCreate `json:"creates"`
	Journals []Journal       `json:"journals"`
}

// Count is the number of decisions that are needed.
func (u Undecided) Count() int { return len(u.Creates) + len(u.Journals) }

// PendingCreate is a create that may or may not have made its resource.
type PendingCreate struct {
	Resource
	// Inputs help to find the resource. Their secrets are SecretText.
	Inputs map[string]any `json:"inputs"`
}

// Journal describes a journal that could not be replayed, and that may hold steps which the state lacks.
type Journal struct {
	ID string `json:"id"`
	// Problem says why the journal could not be replayed, and where it is kept.
	Problem string `json:"problem"`
	// Missed are the journal's steps that the state is known to lack.
	Missed []string `json:"missed,omitempty"`
}
