package model

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Error is a refusal: a request that the portal will not carry out, with a message for the caller.
// Any other error is an internal one, which is logged and never shown.
type Error struct {
	// Status is the HTTP status that fits.
	Status  int
	Message string
	// Fields has a message for each wrong input, by its name in the request: "name", or "parameters.KEY".
	Fields map[string]string
}

func (e *Error) Error() string {
	lines := []string{e.Message}
	for _, field := range slices.Sorted(maps.Keys(e.Fields)) {
		lines = append(lines, "  "+strings.TrimPrefix(field, ParameterField)+": "+e.Fields[field])
	}
	return strings.Join(lines, "\n")
}

// ParameterField comes before a parameter's key in Error.Fields.
const ParameterField = "parameters."

// Refusal returns an *Error with no field messages.
func Refusal(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// SplitRefusal separates a refusal from an internal error. At most one of its results is not nil.
func SplitRefusal(err error) (refused *Error, internal error) {
	if refused, is := errors.AsType[*Error](err); is {
		return refused, nil
	}
	return nil, err
}

// NotFound is a refusal with status 404. Another team's records get it too, so that their existence stays hidden.
func NotFound(format string, args ...any) error { return Refusal(http.StatusNotFound, format, args...) }

// Forbidden is a refusal with status 403, for a caller who lacks a right.
func Forbidden(format string, args ...any) error {
	return Refusal(http.StatusForbidden, format, args...)
}

// Conflict is a refusal with status 409, for a request that is valid but not possible at present.
func Conflict(format string, args ...any) error { return Refusal(http.StatusConflict, format, args...) }

// Invalid is a refusal with status 422, for one wrong field.
func Invalid(field, format string, args ...any) error {
	return FieldErrors{field: fmt.Sprintf(format, args...)}.Err()
}

// FieldErrors collects what is wrong with a request's fields.
type FieldErrors map[string]string

// Add says what is wrong with a field.
func (f FieldErrors) Add(field, format string, args ...any) { f[field] = fmt.Sprintf(format, args...) }

// Err returns a refusal with status 422, or nil if no field is wrong.
func (f FieldErrors) Err() error {
	if len(f) == 0 {
		return nil
	}
	return &Error{Status: http.StatusUnprocessableEntity, Message: "Some values need correcting.", Fields: f}
}
