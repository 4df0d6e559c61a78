package store

import "context"

// Person is someone who has signed in, or a service that holds a token.
type Person struct {
	ID, Name string
	// Issuer and Subject together identify someone who signs on. Others have no Subject.
	Issuer, Subject string
	// GroupNames, Email and WhyNoGroups are from the last sign-on. Email is verified, or empty.
	GroupNames         List[string]
	Email, WhyNoGroups string
	// Admin makes the person an administrator, whatever their groups.
	Admin bool
	// AdminTokenMark is set only on the first administrator.
	// It is the hash of the current STACKYARD_ADMIN_TOKEN, or empty if that is unset.
	AdminTokenMark string
}

func (Person) table() string { return "people" }

// PersonOf returns the person whom an issuer knows as subject, or ErrNotFound.
func (r Reader) PersonOf(ctx context.Context, issuer, subject string) (*Person, error) {
	return first[Person](ctx, r, `issuer = ? AND subject = ? AND subject <> ''`, issuer, subject)
}

// PeopleWithEmail returns the people who have this verified address.
func (r Reader) PeopleWithEmail(ctx context.Context, email string) ([]Person, error) {
	return all[Person](ctx, r, `SELECT * FROM people WHERE email = ? AND email <> ''`, email)
}

// PeopleWhoCanSignIn returns the people who sign on, hold a live token, or have STACKYARD_ADMIN_TOKEN. If no one signs
// on, that includes the first administrator, for whom the server prints a link at each start.
func (r Reader) PeopleWhoCanSignIn(ctx context.Context) ([]Person, error) {
	return all[Person](ctx, r, `SELECT * FROM people WHERE subject <> '' OR admin_token_mark <> ''
		OR id IN (SELECT person_id FROM tokens WHERE `+isLive+`)
		OR (admin AND NOT EXISTS (SELECT 1 FROM people WHERE subject <> ''))`, r.Now())
}

// BackfillIssuer sets the issuer of the people who were stored before that column existed.
func (tx *Tx) BackfillIssuer(ctx context.Context, issuer string) error {
	return tx.exec(ctx, `UPDATE people SET issuer = ? WHERE issuer = '' AND subject <> ''`, issuer)
}
