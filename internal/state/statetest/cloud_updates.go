package statetest

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

type cloudUpdate struct {
	apitype.UpdateInfo
	id     string
	dryRun bool
}

func (c *Cloud) routeUpdates() {
	for _, kind := range []apitype.UpdateKind{apitype.UpdateUpdate, apitype.PreviewUpdate, apitype.RefreshUpdate, apitype.DestroyUpdate} {
		c.handleStack("POST", "/"+string(kind), func(s *cloudStack, r *http.Request) (int, any) { return s.createUpdate(kind, r) })
		handleUpdate := func(method, path string, handler func(*cloudStack, *cloudUpdate, *http.Request) (int, any)) {
			c.handleStack(method, "/"+string(kind)+"/{update}"+path, func(s *cloudStack, r *http.Request) (int, any) {
				switch update := s.updates[r.PathValue("update")]; {
				case update == nil:
					return http.StatusNotFound, "Not Found: Update not found"
				case update.EndTime != 0:
					return http.StatusConflict, "Conflict: The Update has already completed"
				default:
					return handler(s, update, r)
				}
			})
		}
		handleUpdate("POST", "", (*cloudStack).start)
		handleUpdate("POST", "/events/batch", func(*cloudStack, *cloudUpdate, *http.Request) (int, any) { return http.StatusOK, nil })
		handleUpdate("PATCH", "/checkpoint", func(s *cloudStack, _ *cloudUpdate, r *http.Request) (int, any) {
			s.deployment = decode[apitype.UntypedDeployment](r)
			return http.StatusOK, nil
		})
		handleUpdate("POST", "/complete", func(s *cloudStack, update *cloudUpdate, r *http.Request) (int, any) {
			return s.end(update, apitype.UpdateResult(decode[apitype.CompleteUpdateRequest](r).Status))
		})
		handleUpdate("POST", "/cancel", func(s *cloudStack, update *cloudUpdate, _ *http.Request) (int, any) {
			return s.end(update, apitype.FailedResult)
		})
	}
	c.handleStack("POST", "/import", func(s *cloudStack, r *http.Request) (int, any) {
		s.deployment = decode[apitype.UntypedDeployment](r)
		s.history = append(s.history, &apitype.UpdateInfo{Kind: apitype.StackImportUpdate, Result: apitype.SucceededResult, Version: len(s.history) + 1})
		return http.StatusOK, map[string]any{"updateId": "import"}
	})
	c.handleStack("GET", "/update/import", func(*cloudStack, *http.Request) (int, any) {
		return http.StatusOK, map[string]any{"status": apitype.SucceededResult}
	})
	c.handleStack("GET", "/updates", (*cloudStack).pageOfHistory)
	c.handleStack("GET", "/updates/latest", func(s *cloudStack, _ *http.Request) (int, any) {
		if len(s.history) == 0 {
			return http.StatusNotFound, "Not Found: no updates"
		}
		return http.StatusOK, map[string]any{"info": s.history[len(s.history)-1]}
	})
}

func (s *cloudStack) createUpdate(kind apitype.UpdateKind, r *http.Request) (int, any) {
	request := decode[apitype.UpdateProgramRequest](r)
	update := &cloudUpdate{id: rand.Text(), dryRun: request.Options.DryRun, UpdateInfo: apitype.UpdateInfo{
		Kind: kind, Message: request.Metadata.Message, Environment: request.Metadata.Environment, Config: request.Config,
	}}
	s.updates[update.id] = update
	return http.StatusOK, apitype.UpdateProgramResponse{UpdateID: update.id}
}

func (s *cloudStack) start(update *cloudUpdate, r *http.Request) (int, any) {
	if !update.dryRun {
		if s.CurrentOperation != nil {
			return http.StatusConflict, "Conflict: Another update is currently in progress."
		}
		s.Version++
		update.Version, update.StartTime, update.Result = s.Version, time.Now().Unix(), apitype.InProgressResult
		s.CurrentOperation = &apitype.OperationStatus{Kind: update.Kind, Author: CloudUser, Started: update.StartTime}
		s.ActiveUpdate, s.Tags = update.id, decode[apitype.StartUpdateRequest](r).Tags
		s.history = append(s.history, &update.UpdateInfo)
	}
	return http.StatusOK, apitype.StartUpdateResponse{
		Version: s.Version, Token: update.id, TokenExpiration: time.Now().Add(time.Hour).Unix(),
	}
}

func (s *cloudStack) end(update *cloudUpdate, result apitype.UpdateResult) (int, any) {
	update.Result, update.EndTime = result, time.Now().Unix()
	if s.ActiveUpdate == update.id {
		s.CurrentOperation = nil
	}
	return http.StatusOK, nil
}

func (s *cloudStack) pageOfHistory(r *http.Request) (int, any) {
	var updates []apitype.UpdateInfo
	for _, update := range slices.Backward(s.history) {
		updates = append(updates, *update)
	}
	size, _ := strconv.Atoi(r.FormValue("pageSize"))
	if page, _ := strconv.Atoi(r.FormValue("page")); size > 0 {
		updates = updates[min((page-1)*size, len(updates)):min(page*size, len(updates))]
	}
	return http.StatusOK, apitype.GetHistoryResponse{Updates: updates}
}
