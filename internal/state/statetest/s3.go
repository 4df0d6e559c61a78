package statetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// S3 starts SeaweedFS, a real S3-compatible store. The URL has a prefix, and the options of AWS's first Go SDK.
func S3(t testing.TB) Service {
	t.Helper()
	// A socket's path must be short, and the test's own temporary folder is not.
	dir, err := os.MkdirTemp("", "s3")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	// Overwritten objects keep their room, and Pulumi's CLI writes a gigabyte of them in a benchmark.
	args := []string{
		"server", "-s3", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0", "-s3.port.iceberg=0",
		"-filer.localSocket=" + dir + "/filer.sock", "-s3.localSocket=" + dir + "/s3.sock",
	}
	address := map[string]string{}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port := testkit.FreePort(t)
		address[part] = "127.0.0.1:" + port
		args = append(args, "-"+part+".port="+port, "-"+part+".port.grpc="+testkit.FreePort(t))
	}
	server := exec.CommandContext(t.Context(), testkit.Tool(t, "seaweedfs", "bin", "weed"), args...)
	server.Dir, server.Env = dir, []string{"HOME=" + dir, "AWS_ACCESS_KEY_ID=tester", "AWS_SECRET_ACCESS_KEY=s3-secret-key"}
	answers := func(method, url string) bool {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+url, strings.NewReader("{}"))
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		_ = response.Body.Close()
		return response.StatusCode < http.StatusMultipleChoices
	}
	// Writing a file into the bucket's folder both makes the bucket and shows that there is a volume.
	testkit.StartServer(t, server, func() bool {
		return answers(http.MethodGet, address["s3"]+"/status") && answers(http.MethodPut, address["filer"]+"/buckets/state/ready")
	})
	return Service{
		URL:  "s3://state/team/a?endpoint=" + address["s3"] + "&disableSSL=true&s3ForcePathStyle=true&region=us-east-1",
		Env:  map[string]string{"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "s3-secret-key"},
		Keys: func() []string { return filesBelow(t, "http://"+address["filer"], "/buckets/state/team/a") },
		Fill: func(pattern string, first, count int) {
			for n := first; n < first+count; n++ {
				require.True(t, answers(http.MethodPut, address["filer"]+"/buckets/state/team/a/"+fmt.Sprintf(pattern, n)))
			}
		},
	}
}

// filesBelow asks SeaweedFS's filer, which needs no signature.
func filesBelow(t testing.TB, filer, folder string) (paths []string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, filer+folder+"/?limit=1000", nil)
	require.NoError(t, err)
	request.Header.Set("Accept", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	// The filer removes empty folders in the background.
	if response.StatusCode == http.StatusNotFound {
		return nil
	}
	var listing struct {
		Entries []struct {
			FullPath string
			Mode     os.FileMode
		}
	}
	require.NoError(t, json.NewDecoder(response.Body).Decode(&listing))
	for _, entry := range listing.Entries {
		if entry.Mode.IsDir() {
			paths = append(paths, filesBelow(t, filer, entry.FullPath)...)
		} else {
			paths = append(paths, entry.FullPath)
		}
	}
	return paths
}
