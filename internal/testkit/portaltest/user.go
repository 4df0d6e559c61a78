package portaltest

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// User is a client of the API. The methods that it adds fail the test where the client's give an error.
type User struct {
	*client.Client
	T testing.TB
	// Token is set for a user that World.Member made.
	Token model.Token
}

// OK takes the results of a call that must succeed.
func OK[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

// Refused takes the results of a call that must be refused with an HTTP status.
func Refused[T any](_ T, err error) func(testing.TB, int) model.Error {
	return func(t testing.TB, status int) model.Error {
		t.Helper()
		refusal, is := errors.AsType[*model.Error](err)
		require.True(t, is, "%v", err)
		require.Equal(t, status, refusal.Status, "%v", err)
		return *refusal
	}
}

// Order asks for a new instance.
func (u User) Order(request model.CreateRequest) model.Run {
	u.T.Helper()
	return OK(u.Create(u.T.Context(), request))(u.T)
}

// Edit asks for a change.
func (u User) Edit(name string, request model.ChangeRequest) model.Run {
	u.T.Helper()
	return OK(u.Change(u.T.Context(), name, request))(u.T)
}

// Set asks for other parameters, and allows whatever that removes.
func (u User) Set(name string, parameters map[string]string) model.Run {
	u.T.Helper()
	return u.Edit(name, model.ChangeRequest{Values: model.Values{Parameters: parameters}, RequestOptions: model.RequestOptions{AllowRemovals: true}})
}

// TearDown asks for a destroy.
func (u User) TearDown(name string) model.Run {
	u.T.Helper()
	return OK(u.Destroy(u.T.Context(), name, model.DestroyRequest{Confirm: name}))(u.T)
}

// Show gives an instance.
func (u User) Show(name string) model.InstanceDetail {
	u.T.Helper()
	return OK(u.Instance(u.T.Context(), name))(u.T)
}

// LogOf gives a run's log so far.
func (u User) LogOf(r model.Run) string {
	u.T.Helper()
	var text strings.Builder
	for _, event := range OK(u.Events(u.T.Context(), r.ID, 0))(u.T).Events {
		text.WriteString(event.Text + "\n")
	}
	return text.String()
}

// Await requires that a run comes to rest with a status.
func (u User) Await(r model.Run, status model.RunStatus) model.RunDetail {
	u.T.Helper()
	detail := OK(u.Wait(u.T.Context(), r.ID))(u.T)
	if detail.Status != status {
		u.T.Fatalf("run %d (%s) is %s, not %s: %s\n%s", r.ID, r.Summary, detail.Status, status, detail.Message, u.LogOf(r))
	}
	return detail
}

// AwaitSuccess requires that a run succeeds.
func (u User) AwaitSuccess(r model.Run) model.RunDetail {
	u.T.Helper()
	return u.Await(r, model.RunSucceeded)
}

// AwaitRollout requires that a rollout comes to rest with a status.
func (u User) AwaitRollout(r model.Rollout, status model.RolloutStatus) model.RolloutDetail {
	u.T.Helper()
	detail := OK(u.WaitRollout(u.T.Context(), r.ID, nil))(u.T)
	require.Equal(u.T, status, detail.Status, "%+v", detail)
	return detail
}
