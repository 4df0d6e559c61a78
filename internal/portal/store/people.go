package store

import "context"

// Person is someone who has signed in, or a service that holds a token.
type Person struct {
	ID, Name string
	// Issuer and Subject together identify someone who signs on. Others have no Subject.
	Issuer, Subject string
	// GroupNames, Email and WhyNoGroups are as at the last sign-on. Email is verified, or empty.
	GroupNames         List[string]
	Email, WhyNoGroups string
	// Admin is set apart from any group.
	Admin bool
	// AdminTokenMark, on the first administrator, stands for the present STACKYARD_ADMIN_TOKEN. It is empty if there is none.
	AdminTokenMark string
}

func (Person) table() string { return "people" }

// PersonOf returns the person whom an issuer knows as subject, or ErrNotFound.
func (r Reader) PersonOf(ctx context.Context, issuer, subject string) (*Person, error) {
	return first[Person](ctx, r, `issuer = ? AND subject = ? AND subject <> ''`, issuer, subject)
}

// PeopleWithEmail returns those who have a verified address.
func (r Reader) PeopleWithEmail(ctx context.Context, email string) ([]Person, error) {
	return all[Person](ctx, r, `SELECT * FROM people WHERE email = ? AND email <> ''`, email)
}

// PeopleWithAWayIn returns those who sign on, hold a live token, or have STACKYARD_ADMIN_TOKEN.
// Where no one signs on, that includes the first administrator, for whom each start prints a link.
func (r Reader) PeopleWithAWayIn(ctx context.Context) ([]Person, error) {
	return all[Person](ctx, r, `SELECT * FROM people WHERE subject <> '' OR admin_token_mark <> ''
		OR id IN (SELECT person_id FROM tokens WHERE `+isLive+`)
		OR (admin AND NOT EXISTS (SELECT 1 FROM people WHERE subject <> ''))`, r.Now())
}

// AssumeIssuer gives an issuer to the people who were stored before issuers were.
func (tx *Tx) AssumeIssuer(ctx context.Context, issuer string) error {
	return tx.exec(ctx, `UPDATE people SET issuer = ? WHERE issuer = '' AND subject <> ''`, issuer)
}
