package store

import "context"

// Person is someone who has signed in, or a service that holds a token.
type Person struct {
	ID, Name string
	// GroupNames are as at the last sign-in.
	GroupNames List[string]
	// Admin is set apart from any group.
	Admin bool
}

func (Person) table() string { return "people" }

// Token is a sign-in link, a session or an API token. Only its hash is kept.
type Token struct {
	ID, Hash, Kind, Name, PersonID string
	// ParentID is the API token that made it, and that it ends with.
	ParentID                        string
	CreatedAt, ExpiresAt, RevokedAt Time
}

func (Token) table() string { return "tokens" }

// HeldToken is a token with its holder.
type HeldToken struct {
	Token
	Holder     string
	GroupNames List[string]
	Admin      bool
}

const heldTokens = `SELECT tokens.*, people.name AS holder, group_names, admin FROM tokens JOIN people ON people.id = person_id`

// LiveToken returns the token of that hash, unless it has expired or been revoked.
func (r Reader) LiveToken(ctx context.Context, hash string) (HeldToken, error) {
	return one[HeldToken](ctx, r, heldTokens+` WHERE hash = ? AND revoked_at = 0 AND expires_at > ?`, hash, r.Now())
}

// Tokens returns one person's tokens of a kind, or everyone's, newest first.
func (r Reader) Tokens(ctx context.Context, kind, personID string) ([]HeldToken, error) {
	var c conditions
	c.add("kind = ?", kind)
	c.given("person_id = ?", personID)
	return all[HeldToken](ctx, r, heldTokens+c.String()+` ORDER BY created_at DESC`, c.args...)
}

// Revoke ends a token, and all that were made with it.
func (tx *Tx) Revoke(ctx context.Context, id string) error {
	return tx.exec(ctx, `WITH RECURSIVE family (id) AS (
			SELECT id FROM tokens WHERE id = ? UNION SELECT tokens.id FROM tokens JOIN family ON parent_id = family.id)
		UPDATE tokens SET revoked_at = ? WHERE revoked_at = 0 AND id IN (SELECT id FROM family)`, id, tx.Now())
}

// DropTokens deletes the tokens that expired before a time.
func (tx *Tx) DropTokens(ctx context.Context, before Time) error {
	return tx.exec(ctx, `DELETE FROM tokens WHERE expires_at < ?`, before)
}

// DropTokensOfKind deletes every token of the kinds.
func (tx *Tx) DropTokensOfKind(ctx context.Context, kinds ...string) error {
	clause, args := in("kind", kinds)
	return tx.exec(ctx, `DELETE FROM tokens WHERE `+clause, args...)
}
