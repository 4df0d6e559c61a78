package promises_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/stackyard-dev/stackyard/internal/cli/outline"
	"github.com/stackyard-dev/stackyard/internal/portal/api"
	"github.com/stackyard-dev/stackyard/internal/portal/web"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func decode(t *testing.T, text []byte) (document node) {
	t.Helper()
	require.NoError(t, json.Unmarshal(text, &document))
	return document
}

func commands(t *testing.T) surface {
	found := surface{}
	for _, command := range testkit.Decode[[]outline.Command](t, testkit.New(t).Run("outline")) {
		var needs []string
		for _, flag := range command.Flags {
			found[command.Path+" --"+flag.Name] = shape{Is: strings.TrimSpace(flag.Type + " " + flag.Default)}
			if flag.Shorthand != "" {
				found[command.Path+" -"+flag.Shorthand] = shape{Is: "--" + flag.Name}
			}
			if flag.Required {
				needs = append(needs, "--"+flag.Name)
			}
		}
		arguments := requiredArgument.FindAllString(optional.ReplaceAllString(command.Usage, ""), -1)
		for i := range arguments {
			needs = append(needs, fmt.Sprint("argument ", i+1))
		}
		found[command.Path] = shape{Needs: needs}
		for _, alias := range command.Aliases {
			found[command.Path[:strings.LastIndex(command.Path, " ")+1]+alias] = shape{Needs: needs}
		}
	}
	return found
}

var (
	optional         = regexp.MustCompile(`\[[^]]*]| -\S+ \S+`)
	requiredArgument = regexp.MustCompile(`\b[A-Z]+\b`)
	variable         = regexp.MustCompile(`"(STACKYARD_[A-Z0-9_]*[A-Z0-9])"`)
)

// settings are the variables that the product's code reads.
func settings(t *testing.T) surface {
	found := surface{}
	for path, code := range testkit.ReadTree(t, testkit.Repo("internal")) {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.HasPrefix(path, "testkit/") {
			for _, match := range variable.FindAllStringSubmatch(code, -1) {
				found[match[1]] = shape{}
			}
		}
	}
	return found
}

func apiRoutes(t *testing.T) surface {
	text, err := api.Document()
	require.NoError(t, err)
	s := schemas{surface: surface{}, document: decode(t, text)}
	for path := range s.document.at("paths") {
		for method := range s.document.at("paths", path) {
			s.addOperation(strings.ToUpper(method)+" "+path, s.document.at("paths", path, method))
		}
	}
	return s.surface
}

func (s schemas) addOperation(route string, operation node) {
	var needs []string
	for _, parameter := range operation.nodes("parameters") {
		name := fmt.Sprint(parameter["in"], ".", parameter["name"])
		s.add(route+" "+name, parameter.at("schema"), input)
		if parameter["required"] == true {
			needs = append(needs, name)
		}
	}
	if operation.at("requestBody")["required"] == true {
		needs = append(needs, "body")
	}
	// Generated clients name their methods after the ID.
	s.surface[route] = shape{Is: fmt.Sprint(operation["operationId"]), Needs: slices.Sorted(slices.Values(needs))}
	for media := range operation.at("requestBody", "content") {
		s.add(route+" body", operation.at("requestBody", "content", media, "schema"), input)
	}
	for status := range operation.at("responses") {
		content := operation.at("responses", status, "content")
		if len(content) == 0 {
			s.surface[route+" "+status] = shape{}
		}
		for media := range content {
			s.add(strings.TrimSuffix(route+" "+status+" "+media, " application/json"), content.at(media, "schema"), output)
		}
	}
}

func webRoutes(*testing.T) surface {
	found := surface{}
	for _, route := range web.Routes() {
		found[route] = shape{}
	}
	return found
}

func resources(t *testing.T) surface {
	s := schemas{surface: surface{}}
	for document := range strings.SplitSeq(strings.TrimPrefix(testkit.New(t).Run("install", "--crds-only").Stdout, "---\n"), "\n---\n") {
		text, err := yaml.YAMLToJSON([]byte(document))
		require.NoError(t, err)
		definition := decode(t, text).at("spec")
		for _, version := range definition.nodes("versions") {
			if version["served"] != true {
				continue
			}
			kind := fmt.Sprint(definition["group"], "/", version["name"], " ", definition.at("names")["kind"])
			s.surface[kind+" (resource)"] = shape{Is: fmt.Sprint(definition["scope"], " ", definition.at("names")["plural"])}
			root := version.at("schema", "openAPIV3Schema")
			s.add(kind+".status", root.at("properties", "status"), output)
			delete(root.at("properties"), "status")
			s.add(kind, root, input)
		}
	}
	return s.surface
}

func catalogKeys(t *testing.T) surface {
	s := schemas{surface: surface{}, document: decode(t, []byte(testkit.Read(t, testkit.Repo("internal", "portal", "catalog", "catalog.schema.json"))))}
	s.add("catalog", s.document, input)
	return s.surface
}

// providerSchema is what Pulumi's own CLI gets from the plugin.
func providerSchema(t *testing.T) surface {
	m := testkit.New(t)
	m.Run("plugin", "install")
	s := schemas{surface: surface{}, document: decode(t, []byte(m.Pulumi(".", "package", "get-schema", "stackyard").Stdout))}
	for token := range s.document.at("resources") {
		resource := s.document.at("resources", token)
		s.surface[token] = shape{Is: map[bool]string{true: "component", false: "custom"}[resource["isComponent"] == true]}
		s.add(token+" inputs", node{"properties": resource["inputProperties"], "required": resource["requiredInputs"]}, input)
		s.add(token+" outputs", resource, output)
	}
	return s.surface
}
