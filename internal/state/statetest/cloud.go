package statetest

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// CloudUser is the account of the fake Pulumi Cloud, and so its default organization.
const CloudUser = "tester"

const cloudToken = "pul-access-token"

// Cloud is a fake of Pulumi Cloud's API. It announces no optional capability, so clients send whole checkpoints.
type Cloud struct {
	Service

	mu     sync.Mutex
	mux    *http.ServeMux
	stacks map[string]*cloudStack
	// environments holds ESC's by name, and sessions those that were opened.
	environments, sessions map[string]Values
}

type cloudStack struct {
	apitype.Stack
	deployment apitype.UntypedDeployment
	secrets    locker
	updates    map[string]*cloudUpdate
	// history leaves out previews. Its newest entry is the last.
	history []*apitype.UpdateInfo
}

// stackHandler returns a status and a document. For an error, the document is its message.
type stackHandler func(*cloudStack, *http.Request) (int, any)

// NewCloud serves a Pulumi Cloud with no stacks.
func NewCloud(t testing.TB) *Cloud {
	c := &Cloud{
		mux: http.NewServeMux(), stacks: map[string]*cloudStack{},
		environments: map[string]Values{}, sessions: map[string]Values{},
	}
	c.handle("/", func(*http.Request) (int, any) { return http.StatusNotFound, "Not Found" })
	c.handle("GET /api/user", func(*http.Request) (int, any) { return http.StatusOK, map[string]any{"githubLogin": CloudUser} })
	c.routeStacks()
	c.routeSecrets()
	c.routeUpdates()
	c.routeEnvironments()
	c.URL = serve(t, &c.mu, c.mux).URL
	c.Env = map[string]string{"PULUMI_ACCESS_TOKEN": cloudToken}
	return c
}

// Stacks returns the names of the stacks, as "organization/project/stack".
func (c *Cloud) Stacks() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.stacks))
}

// Stored returns a stack's state, tags and history as JSON.
func (c *Cloud) Stored(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	stack := c.stacks[name]
	content, _ := json.Marshal([]any{stack.deployment, stack.Tags, stack.history})
	return string(content)
}

func (c *Cloud) handle(pattern string, handler func(*http.Request) (int, any)) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		status, document := http.StatusUnauthorized, any("Unauthorized")
		if given := r.Header.Get("Authorization"); given == "token "+cloudToken || strings.HasPrefix(given, "update-token ") {
			status, document = handler(r)
		}
		if message, isText := document.(string); isText {
			document = apitype.ErrorResponse{Code: status, Message: message}
		}
		reply(w, status, document)
	})
}

func (c *Cloud) handleStack(method, path string, handler stackHandler) {
	c.handle(method+" /api/stacks/{org}/{project}/{stack}"+path, func(r *http.Request) (int, any) {
		stack := c.stacks[r.PathValue("org")+"/"+r.PathValue("project")+"/"+r.PathValue("stack")]
		if stack == nil {
			return http.StatusNotFound, "Not Found: Stack not found"
		}
		return handler(stack, r)
	})
}

func (c *Cloud) routeStacks() {
	c.handle("GET /api/user/stacks", c.listStacks)
	c.handle("POST /api/stacks/{org}/{project}", c.createStack)
	c.handleStack("GET", "", func(s *cloudStack, _ *http.Request) (int, any) { return http.StatusOK, s.Stack })
	c.handleStack("GET", "/export", func(s *cloudStack, _ *http.Request) (int, any) { return http.StatusOK, s.deployment })
	c.handleStack("PATCH", "/tags", func(s *cloudStack, r *http.Request) (int, any) {
		s.Tags = decode[map[string]string](r)
		return http.StatusOK, nil
	})
	c.handleStack("DELETE", "", func(s *cloudStack, _ *http.Request) (int, any) {
		if s.resourceCount() > 0 {
			return http.StatusBadRequest, "Bad Request: Stack still contains resources."
		}
		delete(c.stacks, s.ID)
		return http.StatusOK, nil
	})
}

func (c *Cloud) createStack(r *http.Request) (int, any) {
	request, organization, project := decode[apitype.CreateStackRequest](r), r.PathValue("org"), r.PathValue("project")
	name := organization + "/" + project + "/" + request.StackName
	if c.stacks[name] != nil {
		return http.StatusConflict, "Stack already exists"
	}
	c.stacks[name] = &cloudStack{
		Stack:      apitype.Stack{ID: name, OrgName: organization, ProjectName: project, StackName: tokens.QName(request.StackName), Tags: request.Tags},
		deployment: apitype.UntypedDeployment{Version: apitype.DeploymentSchemaVersionCurrent, Deployment: json.RawMessage("{}")},
		secrets:    locker{}, updates: map[string]*cloudUpdate{},
	}
	if request.State != nil {
		c.stacks[name].deployment = *request.State
	}
	return http.StatusOK, apitype.CreateStackResponse{}
}

func (c *Cloud) listStacks(*http.Request) (int, any) {
	var response apitype.ListStacksResponse
	for _, s := range c.stacks {
		summary := apitype.StackSummary{
			OrgName: s.OrgName, ProjectName: s.ProjectName, StackName: string(s.StackName), ResourceCount: new(s.resourceCount()),
		}
		if len(s.history) > 0 {
			summary.LastUpdate = &s.history[len(s.history)-1].StartTime
		}
		response.Stacks = append(response.Stacks, summary)
	}
	return http.StatusOK, response
}

func (s *cloudStack) resourceCount() int {
	var deployment apitype.DeploymentV3
	_ = json.Unmarshal(s.deployment.Deployment, &deployment)
	return len(deployment.Resources)
}

func (c *Cloud) routeSecrets() {
	const foreign = "Bad Request: Message authentication failed"
	c.handleStack("POST", "/encrypt", func(s *cloudStack, r *http.Request) (int, any) {
		return http.StatusOK, apitype.EncryptValueResponse{Ciphertext: s.secrets.encrypt(decode[apitype.EncryptValueRequest](r).Plaintext)}
	})
	c.handleStack("POST", "/decrypt", func(s *cloudStack, r *http.Request) (int, any) {
		plaintext, ours := s.secrets[string(decode[apitype.DecryptValueRequest](r).Ciphertext)]
		if !ours {
			return http.StatusBadRequest, foreign
		}
		return http.StatusOK, apitype.DecryptValueResponse{Plaintext: plaintext}
	})
	c.handleStack("POST", "/batch-decrypt", func(s *cloudStack, r *http.Request) (int, any) {
		response := apitype.BatchDecryptResponse{Plaintexts: map[string][]byte{}}
		for _, ciphertext := range decode[apitype.BatchDecryptRequest](r).Ciphertexts {
			plaintext, ours := s.secrets[string(ciphertext)]
			if !ours {
				return http.StatusBadRequest, foreign
			}
			response.Plaintexts[base64.StdEncoding.EncodeToString(ciphertext)] = plaintext
		}
		return http.StatusOK, response
	})
}
