package program

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeStackFile(t *testing.T, name, text string) string {
	t.Helper()
	return filepath.Join(files{name: text}.write(t), name)
}

func TestStackFilePath(t *testing.T) {
	tests := []struct {
		source files
		want   string
	}{
		{files{"Pulumi.yaml": plainManifest}, "Pulumi.dev.yaml"},
		{files{"Pulumi.yml": plainManifest}, "Pulumi.dev.yml"},
		{files{"go.mod": ""}, "Pulumi.dev.yaml"},
		{files{"Pulumi.yaml": plainManifest, "Pulumi.dev.json": ""}, "Pulumi.dev.json"},
		{files{"Pulumi.yml": plainManifest, "Pulumi.dev.yaml": "", "Pulumi.dev.yml": ""}, "Pulumi.dev.yml"},
		{files{"Pulumi.yaml": plainManifest + "stackConfigDir: s", "s/Pulumi.dev.yml": ""}, "s/Pulumi.dev.yml"},
		{files{"Pulumi.yaml": plainManifest + "config: s"}, "s/Pulumi.dev.yaml"},
	}
	for _, tt := range tests {
		t.Run(tt.want, func(t *testing.T) {
			p := load(t, tt.source, Options{})
			path, exists := p.StackFilePath("acme/app/dev")
			assert.Equal(t, filepath.Join(p.Dir, tt.want), path)
			_, wantExists := tt.source[tt.want]
			assert.Equal(t, wantExists, exists)
		})
	}
}

func TestStackValuesStayText(t *testing.T) {
	for typed, want := range awkwardScalars {
		t.Run(typed, func(t *testing.T) {
			stack, err := ReadStackFile(writeStackFile(t, "c.yaml", "config:\n  a: "+typed+"\n  b:\n  - "+typed), "app")
			require.NoError(t, err)
			assert.Equal(t, config.Map{
				config.MustParseKey("app:a"): config.NewValue(want),
				config.MustParseKey("app:b"): config.NewObjectValue(JSONText([]any{want})),
			}, stack.Config)
		})
	}
}

func TestStackSettingsSurvive(t *testing.T) {
	for name, text := range map[string]string{
		"c.yaml": byteOrderMark + "secretsprovider: p\r\nencryptedkey: k\r\nencryptionsalt: s\r\n" +
			"environment: {imports: [base]}\r\nconfig:\r\n  token: {secure: abc}\r\n  empty:\r\n" +
			"  aws:config:db: {port: 5432, ratio: !!float 1.0, users: [{secure: def}]}\r\n",
		"c.json": `{"secretsprovider": "p", "encryptedkey": "k", "encryptionsalt": "s", "environment": {"imports": ["base"]},
			"config": {"token": {"secure": "abc"}, "empty": null,
			"aws:db": {"port": 5432, "ratio": 1.0, "users": [{"secure": "def"}]}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			stack, err := ReadStackFile(writeStackFile(t, name, text), "app")
			require.NoError(t, err)
			assert.Equal(t, []string{"p", "k", "s"}, []string{stack.SecretsProvider, stack.EncryptedKey, stack.EncryptionSalt})
			assert.Equal(t, []string{"base"}, stack.Environment.Imports())
			assert.Equal(t, config.Map{
				config.MustParseKey("app:token"): config.NewSecureValue("abc"),
				config.MustParseKey("app:empty"): config.NewValue(""),
				config.MustParseKey("aws:db"):    config.NewSecureObjectValue(`{"port":5432,"ratio":1,"users":[{"secure":"def"}]}`),
			}, stack.Config)
		})
	}
}

func TestStackFileKeepsCommentsWhenSaved(t *testing.T) {
	path := writeStackFile(t, "c.yaml", "# note\nconfig:\n  app:a: b\n")
	stack, err := ReadStackFile(path, "app")
	require.NoError(t, err)
	require.NoError(t, stack.Save(path))
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(saved), "# note")
}

func TestEmptyStackFile(t *testing.T) {
	stack, err := ReadStackFile(writeStackFile(t, "c.yaml", "# nothing yet\n"), "app")
	require.NoError(t, err)
	assert.Equal(t, config.Map{}, stack.Config)
}

func TestStackFileRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"size: hunter2":                     "c.yaml:1: \"size\" is not a stack setting; put values under `config:`",
		"config: [hunter2]":                 "c.yaml:1: `config` must be a mapping",
		"config:\n  a: 1\n  app:a: hunter2": "c.yaml:3: app:a is set twice",
		"config:\n  a: *hunter2":            "c.yaml:2: invalid YAML: a value that starts with *",
		"config:\n  a: !hunter2":            "c.yaml:2: the value of a starts with !",
		"encryptionsalt: [hunter2]":         "must be text",
	} {
		_, err := ReadStackFile(writeStackFile(t, "c.yaml", text), "app")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
