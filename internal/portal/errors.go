package portal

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

func refusal(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error { return refusal(http.StatusNotFound, format, args...) }

func forbidden(format string, args ...any) error {
	return refusal(http.StatusForbidden, format, args...)
}

func conflict(format string, args ...any) error { return refusal(http.StatusConflict, format, args...) }

// problems collects what is wrong with a request's fields.
type problems map[string]string

func (p problems) add(field, format string, args ...any) { p[field] = fmt.Sprintf(format, args...) }

func (p problems) err() error {
	if len(p) == 0 {
		return nil
	}
	return &Error{Status: http.StatusUnprocessableEntity, Message: "Some values need correcting.", Fields: p}
}

func invalid(field, format string, args ...any) error {
	return problems{field: fmt.Sprintf(format, args...)}.err()
}
