package run_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func TestStreamCarriesEventsAndASealedResult(t *testing.T) {
	key := run.NewKey()
	var log bytes.Buffer
	writer, err := run.NewWriter(&log, key)
	require.NoError(t, err)
	step := run.Event{Kind: run.StepDone, URN: "urn:a", Step: "create"}
	sent := run.Result{Stack: "web/dev", Secrets: map[string]any{"token": "hunter2" + strings.Repeat("x", 1<<20)}}
	writer.Event(step)
	log.WriteString("stray line\n")
	require.NoError(t, writer.Finish(sent))
	require.NotContains(t, log.String(), "hunter2")

	var events []run.Event
	got, err := run.Read(bytes.NewReader(log.Bytes()), key, func(event run.Event) { events = append(events, event) })
	require.NoError(t, err)
	require.Equal(t, sent, got)
	require.Equal(t, []run.Event{step, {Kind: run.Text, Text: "stray line"}}, events)

	_, err = run.Read(bytes.NewReader(log.Bytes()), run.NewKey(), func(run.Event) {})
	require.ErrorIs(t, err, run.ErrNoResult, "another run's result")
	_, err = run.Read(bytes.NewReader(log.Bytes()[:log.Len()-10]), key, func(run.Event) {})
	require.ErrorIs(t, err, run.ErrNoResult, "a torn result")
}

func TestActivitiesAloneDoNotShowThatARunnerIsWorking(t *testing.T) {
	const activity = `{"kind":"activity","text":"Reading db (17s)"}` + "\n"
	for output, expected := range map[string]bool{
		"": true, activity + activity: true, activity + `{"kind":"stepDone"}` + "\n": false, activity + "panic: oops\n": false,
	} {
		require.Equal(t, expected, run.IsOnlyActivity([]byte(output)), output)
	}
}
