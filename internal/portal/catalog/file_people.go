package catalog

// member is an item of a team's `members`.
type member struct {
	entry  string
	rights []Right
}

func (r *reader) member(v value) (m member) {
	if r.expect(v, v.isMapping(), "a sign-on group or an email, and its rights, such as {group: developers, rights: [create, edit]}") {
		m.entry = r.groupOrEmail(v, keys{"rights": into(&m.rights, listOf(r, oneOf(r, Rights...)))})
	}
	return m
}

// groupOrPerson reads an item of `admins` or `approvers`.
func (r *reader) groupOrPerson(v value) string {
	if v.isMapping() {
		return r.groupOrEmail(v, keys{})
	}
	if v.isScalar() && FoldEmail(v.Value) != "" && !isEmailEntry(v.Value) {
		r.warnf(v, "%.80s is read as a sign-on group; write {email: %.80[1]s} for a person, or {group: %.80[1]s} for a group", v.Value)
	}
	return r.group(v)
}

// groupOrEmail reads a mapping that has one of `group` and `email`, and any of the other keys.
func (r *reader) groupOrEmail(v value, others keys) (entry string) {
	before := len(r.findings)
	others["group"], others["email"] = into(&entry, r.group), into(&entry, r.email)
	r.object(v, others)
	_, hasGroup := v.member("group")
	if _, hasEmail := v.member("email"); hasGroup == hasEmail && len(r.findings) == before {
		r.errorf(v, "%s must have either `group` or `email`; give each an item of its own", v.called)
	}
	return entry
}

func (r *reader) group(v value) string {
	if isEmailEntry(r.word(v)) {
		r.errorf(v, "a group's name cannot start with `%s`; to name a person, write {email: ADDRESS}", emailPrefix)
	}
	return v.Value
}

func (r *reader) email(v value) string {
	address := FoldEmail(v.Value)
	r.expect(v, v.isScalar() && address != "", "one address, such as ann@example.com")
	return emailPrefix + address
}
