package store

import "context"

// Token is a sign-in link, a session or an API token. Only its hash is kept.
type Token struct {
	ID, Hash, Kind, Name, PersonID string
	// ParentID is the API token that made this one. Revoking the parent revokes this one too.
	ParentID string
	// AdminMark is the hash of the STACKYARD_ADMIN_TOKEN that this token descends from, if any.
	// The token works only while that one is set.
	AdminMark string
	// RequestKey makes a repeated form find this token.
	RequestKey                      string
	CreatedAt, ExpiresAt, RevokedAt Time
}

func (Token) table() string { return "tokens" }

// HeldToken is a token with its holder.
type HeldToken struct {
	Token
	Holder, Subject, Email, WhyNoGroups string
	GroupNames                          List[string]
	Admin                               bool
	// Orphaned means that the STACKYARD_ADMIN_TOKEN that the token descends from has been replaced or unset.
	Orphaned bool
}

// Person returns the holder, with only the fields that decide their name and rights.
func (h HeldToken) Person() Person {
	return Person{ID: h.PersonID, Name: h.Holder, Subject: h.Subject, GroupNames: h.GroupNames, Email: h.Email, WhyNoGroups: h.WhyNoGroups, Admin: h.Admin}
}

const (
	isOrphaned = `(admin_mark <> '' AND admin_mark NOT IN (SELECT admin_token_mark FROM people WHERE id = 'admin'))`
	// isLive has one placeholder, for the present time.
	isLive     = `revoked_at = 0 AND expires_at > ? AND NOT ` + isOrphaned
	heldTokens = `SELECT tokens.*, people.name AS holder, subject, email, why_no_groups, group_names, admin, ` + isOrphaned + ` AS orphaned
		FROM tokens JOIN people ON people.id = person_id`
)

// LiveToken returns the token of that hash, unless it has expired, been revoked or been orphaned.
func (r Reader) LiveToken(ctx context.Context, hash string) (HeldToken, error) {
	return one[HeldToken](ctx, r, heldTokens+` WHERE hash = ? AND `+isLive, hash, r.Now())
}

// TokenOfRequest returns the token that a request made, or ErrNotFound.
func (r Reader) TokenOfRequest(ctx context.Context, key string) (*Token, error) {
	return first[Token](ctx, r, `request_key = ? AND request_key <> ''`, key)
}

// Tokens returns one person's tokens of a kind, newest first, or everyone's if personID is "".
func (r Reader) Tokens(ctx context.Context, kind, personID string) ([]HeldToken, error) {
	var c conditions
	c.add("kind = ?", kind)
	c.addIfSet("person_id = ?", personID)
	return all[HeldToken](ctx, r, heldTokens+c.String()+` ORDER BY created_at DESC`, c.args...)
}

// BackfillAdminMark sets AdminMark on the first administrator's tokens that were stored before that column existed.
func (tx *Tx) BackfillAdminMark(ctx context.Context, mark string) error {
	return tx.exec(ctx, `UPDATE tokens SET admin_mark = ? WHERE admin_mark = 'unknown'`, mark)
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
