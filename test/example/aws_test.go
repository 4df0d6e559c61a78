//go:build aws

package example_test

import (
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// startMoto points a machine at a stand-in for AWS, and returns a function that lists its queues and buckets.
func startMoto(t *testing.T, m *testkit.Machine) (contents func() string) {
	port := testkit.FreePort(t)
	address := "http://127.0.0.1:" + port
	ask := func(service, method, form string) (string, error) {
		request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form))
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		// Moto tells its services apart by the signature's scope, and checks nothing else of it.
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
		return string(body), err
	}
	testkit.StartServer(t, m.Program(testkit.Tool(t, "moto", "bin", "moto_server"), "-H", "127.0.0.1", "-p", port), func() bool {
		_, err := ask("s3", http.MethodGet, "")
		return err == nil
	})
	maps.Copy(m.Env, map[string]string{
		"AWS_ENDPOINT_URL": address, "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "for-moto-alone",
		// Moto speaks plain HTTP, and no other address may be reached with that.
		"HTTP_PROXY": m.Env["HTTPS_PROXY"],
	})
	return func() string {
		return lo.Must(ask("s3", http.MethodGet, "")) + lo.Must(ask("sqs", http.MethodPost, "Action=ListQueues"))
	}
}

func TestTheServiceGetsAQueueAndABucketOnAWS(t *testing.T) {
	m := testkit.New(t)
	e, contents := m.UseCatalogExample(), startMoto(t, m)

	// With an account's number, the provider would put it in front of moto's address.
	outputs := deployApp(m, e, "-c", "queue=aws", "-c", "aws:skipRequestingAccountId=true", "-c", "aws:skipCredentialsValidation=true").Outputs
	require.Regexp(t, "^http://.+/orders$", outputs["queueUrl"])
	require.Regexp(t, "^orders-.+", outputs["bucket"])
	for _, made := range []any{outputs["queueUrl"], outputs["bucket"]} {
		assert.Contains(t, contents(), made)
		assert.Contains(t, testkit.Read(t, e.Folder, "orders", "dev", "env"), made)
	}
	assert.Equal(t, "Visit 1, as orders in database orders", e.Visit("orders"))

	m.Do("destroy", "-s", "app/dev")
	assert.NotContains(t, contents(), "orders")
	assert.Empty(t, e.Contents())
}
