package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func newProblem(status int, detail string, fields map[string]string) *model.Problem {
	return &model.Problem{Status: status, Title: http.StatusText(status), Detail: detail, Fields: fields}
}

func writeProblem(w http.ResponseWriter, p *model.Problem) {
	w.Header().Set("Content-Type", model.ProblemType)
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p)
}

// problem converts a refusal for the client. Any other error is logged, and gets a general message.
func (s *service) problem(ctx context.Context, operation string, err error) *model.Problem {
	if refused, is := errors.AsType[*model.Error](err); is {
		return newProblem(refused.Status, refused.Message, refused.Fields)
	}
	if ctx.Err() != nil {
		return newProblem(http.StatusServiceUnavailable, "The portal is stopping. Try again shortly.", nil)
	}
	s.log.Error("answering the API", "operation", operation, "error", err)
	return newProblem(http.StatusInternalServerError, "The portal failed, and its log says why. Try again, or tell the platform team.", nil)
}

// Replace huma's own errors, which quote what was submitted and so could leak a secret. This global is the only way to do so.
func init() { huma.NewError = requestProblem }

func requestProblem(status int, message string, causes ...error) huma.StatusError {
	switch status {
	case http.StatusRequestEntityTooLarge:
		_, limit, _ := strings.Cut(message, "limit=")
		return newProblem(status, "The request is larger than the limit of "+limit+", which the server's --max-body-bytes sets.", nil)
	case http.StatusUnsupportedMediaType:
		return newProblem(status, "Send JSON, with the header Content-Type: application/json.", nil)
	}
	fields := map[string]string{}
	for _, cause := range causes {
		detail, is := errors.AsType[*huma.ErrorDetail](cause)
		if !is {
			continue
		}
		// A location is such as "body.parameters.size" or "query.limit".
		part, field, inside := strings.Cut(detail.Location, ".")
		if !inside {
			field = part
		}
		fields[field] = strings.TrimPrefix(fields[field]+"; "+detail.Message, "; ")
	}
	if len(fields) == 0 {
		return newProblem(status, "The request cannot be read: "+message+".", nil)
	}
	return newProblem(status, "The request does not fit the API, which "+model.APIPrefix+"/openapi.json describes.", fields)
}

// readJSON is json.Unmarshal with errors that never quote the input, which may be secret.
func readJSON(data []byte, into any) error {
	// encoding/json would quietly replace bad bytes, and PostgreSQL refuses NUL.
	if !utf8.Valid(data) || bytes.Contains(bytes.ReplaceAll(data, []byte(`\\`), nil), []byte(`\u0000`)) {
		return errors.New("expected UTF-8 text with no NUL character; encode other values, as in base64")
	}
	err := json.Unmarshal(data, into)
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return errors.New("expected a value that fits " + mismatch.Type.String())
	} else if err != nil {
		return errors.New("expected one JSON document")
	}
	return nil
}
