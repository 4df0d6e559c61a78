package model

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Error is a refusal, in words for the caller. Any other error is the portal's own fault, and is not for showing.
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

// Refusal is an Error with no fields.
func Refusal(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// NotFound is also for what belongs to another team.
func NotFound(format string, args ...any) error { return Refusal(http.StatusNotFound, format, args...) }

// Forbidden is for a caller who lacks a right.
func Forbidden(format string, args ...any) error {
	return Refusal(http.StatusForbidden, format, args...)
}

// Conflict is for what the present state does not allow.
func Conflict(format string, args ...any) error { return Refusal(http.StatusConflict, format, args...) }

// Invalid is for one wrong field.
func Invalid(field, format string, args ...any) error {
	return FieldErrors{field: fmt.Sprintf(format, args...)}.Err()
}

// FieldErrors collects what is wrong with a request's fields.
type FieldErrors map[string]string

// Add says what is wrong with a field.
func (f FieldErrors) Add(field, format string, args ...any) { f[field] = fmt.Sprintf(format, args...) }

// Err is nil if nothing is wrong.
func (f FieldErrors) Err() error {
	if len(f) == 0 {
		return nil
	}
	return &Error{Status: http.StatusUnprocessableEntity, Message: "Some values need correcting.", Fields: f}
}
