package statetest

import (
	"crypto/rand"
	"maps"
	"net/http"

	"gopkg.in/yaml.v3"
)

// Values are an ESC environment's sections, such as pulumiConfig. Each entry is a string or a Secret.
type Values map[string]map[string]any

// Secret is a secret text in an ESC environment.
type Secret string

// SetEnvironment creates or replaces an ESC environment, named as "project/name".
func (c *Cloud) SetEnvironment(name string, values Values) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.environments[name] = values
}

func (c *Cloud) routeEnvironments() {
	const open = "/api/esc/environments/{org}/yaml/open"
	c.handle("POST "+open, c.openEnvironment)
	c.handle("GET "+open+"/{session}", func(r *http.Request) (int, any) {
		properties := map[string]any{}
		for name, section := range c.sessions[r.PathValue("session")] {
			entries := map[string]any{}
			for key, value := range section {
				_, secret := value.(Secret)
				entries[key] = map[string]any{"value": value, "secret": secret}
			}
			properties[name] = map[string]any{"value": entries}
		}
		return http.StatusOK, map[string]any{"properties": properties}
	})
}

// openEnvironment lays each import over those before it.
func (c *Cloud) openEnvironment(r *http.Request) (int, any) {
	var definition struct{ Imports []string }
	if err := yaml.Unmarshal(readBody(r), &definition); err != nil {
		return http.StatusBadRequest, err.Error()
	}
	merged := Values{}
	for _, name := range definition.Imports {
		if c.environments[name] == nil {
			return http.StatusBadRequest, map[string]any{
				"code": http.StatusBadRequest, "diagnostics": []any{map[string]any{"summary": "environment " + name + " not found"}},
			}
		}
		for section, entries := range c.environments[name] {
			if merged[section] == nil {
				merged[section] = map[string]any{}
			}
			maps.Copy(merged[section], entries)
		}
	}
	session := rand.Text()
	c.sessions[session] = merged
	return http.StatusOK, map[string]any{"id": session}
}
