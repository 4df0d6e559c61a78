package state

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADirectoryBucketIsListedByFolder(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.FormValue("prefix") != "stacks/" {
			http.Error(w, "<Error><Code>InvalidRequest</Code></Error>", http.StatusBadRequest)
			return
		}
		const object = "<Contents><Key>%s</Key><Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
		_, _ = fmt.Fprintf(w, "<ListBucketResult>"+object+object+"</ListBucketResult>", "stacks/dev.json", "stacks/prod.json")
	}))
	defer server.Close()
	t.Setenv("AWS_ACCESS_KEY_ID", "tester")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "tester")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	objects, err := openStore(t.Context(), "s3://state?s3ForcePathStyle=true&region=us-east-1&endpoint="+server.URL)
	require.NoError(t, err)
	found, err := objects.listFiles(t.Context(), "stacks/dev.json")
	require.NoError(t, err)
	require.Len(t, found, 1)
	assert.Equal(t, "stacks/dev.json", found[0].Key)
}
