package component

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestWhichTextIsARelativePath(t *testing.T) {
	own, root := t.TempDir(), t.TempDir()
	for _, path := range []string{own + "/app/Dockerfile", own + "/setup.sh", own + "/index.html", own + "/both.txt", root + "/both.txt"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}
	for inputs, want := range map[string]string{
		`{"chart": "app"}`:                      "app",
		`{"build": {"context": "app"}}`:         "app",
		`{"create": "sh setup.sh --fast"}`:      "setup.sh",
		`{"valueFiles": ["index.html"]}`:        "index.html",
		`{"value": "app/Dockerfile"}`:           "app/Dockerfile",
		`{"value": "both.txt"}`:                 "both.txt",
		`{"value": ["../missing"]}`:             "../missing",
		`{"chart": "nginx", "path": "/"}`:       "",
		`{"create": "cat <setup.sh|wc"}`:        "setup.sh",
		`{"log": {"filename": "out/new"}}`:      "out/new",
		`{"delimiter": "."}`:                    "",
		`{"parts": [{"filename": "init.cfg"}]}`: "",
		`{"name": "app", "profile": "app"}`:     "",
		`{"key": "index.html"}`:                 "",
	} {
		value := &structpb.Value{}
		require.NoError(t, protojson.Unmarshal([]byte(inputs), value))
		require.Equal(t, want, relativePathIn("", value, own, root), inputs)
	}
}
