package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/state"
)

func TestAnAddressIsThatOfAPlaceAndNotOfTheWayThere(t *testing.T) {
	volumes := map[string]string{"/a": "claim one", "/b": "claim one", "/a/inner": "claim two"}
	address := func(backend string) string {
		return addressOf(backend, state.Name{Project: "app", Stack: "dev"}, volumes)
	}
	for pair, same := range map[[2]string]bool{
		{"postgres://app:old@db/state", "postgres://admin:new@db/state?sslmode=require"}: true,
		{"s3://bucket/", "s3://bucket?region=eu-west-1"}:                                 true,
		{"file:///a/state", "file:///b/state"}:                                           true,
		{"file:///a/inner", "file:///b/inner"}:                                           false,
		{"s3://bucket?endpoint=one", "s3://bucket?endpoint=two"}:                         false,
		{"s3://bucket/one", "s3://bucket/two"}:                                           false,
	} {
		assert.Equal(t, same, address(pair[0]) == address(pair[1]), pair)
	}
	assert.NotEqual(t, address("s3://bucket"), addressOf("s3://bucket", state.Name{Project: "other", Stack: "dev"}, nil))
}
