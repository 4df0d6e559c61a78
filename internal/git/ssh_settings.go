package git

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kevinburke/ssh_config"
)

// sshSettings is what ~/.ssh/config says about one host. The library's own loader is not used
// because it ignores $HOME and reads the file once for the life of the process.
type sshSettings struct {
	alias  string
	home   string // "" when there is none
	config *ssh_config.Config
}

func readSSHSettings(alias string) (sshSettings, error) {
	settings := sshSettings{alias: alias, config: &ssh_config.Config{}}
	if settings.home, _ = os.UserHomeDir(); settings.home == "" {
		return settings, nil
	}
	file := filepath.Join(settings.home, ".ssh", "config")
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return settings, nil
	}
	if err == nil {
		settings.config, err = ssh_config.Decode(strings.NewReader(withoutMatchBlocks(string(content))))
	}
	if err != nil {
		return sshSettings{}, fmt.Errorf("%s cannot be read (%w); correct it, or use an https:// address", file, err)
	}
	return settings, nil
}

// withoutMatchBlocks drops the conditional blocks over which the parser would refuse the whole file.
func withoutMatchBlocks(config string) string {
	var kept strings.Builder
	skipping := false
	for line := range strings.Lines(config) {
		words := strings.Fields(strings.ToLower(strings.Replace(line, "=", " ", 1)))
		if len(words) > 1 && (words[0] == "host" || words[0] == "match") {
			understood := words[1] == "all" || (words[1] == "host" && len(words) == 3)
			skipping = words[0] == "match" && !understood
		}
		if !skipping {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func (s sshSettings) get(key string) string {
	value, _ := s.config.Get(s.alias, key) // fails only on a kind of line that Decode never makes
	return value
}

func (s sshSettings) hostName() string {
	return strings.ReplaceAll(cmp.Or(s.get("HostName"), s.alias), "%h", s.alias)
}

// files gives every path that the key names, or else the defaults.
func (s sshSettings) files(key string, defaults ...string) []string {
	values, _ := s.config.GetAll(s.alias, key)
	if len(values) == 0 {
		values = defaults
	}
	var files []string
	for _, value := range values {
		files = append(files, s.expand(value))
	}
	return files
}

func (s sshSettings) expand(file string) string {
	file = strings.Trim(file, `"`)
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		file = "%d/" + rest
	}
	return strings.NewReplacer("%d", s.home, "%h", s.hostName(), "%n", s.alias, "%%", "%").Replace(file)
}

// SSHHostName is the host that the user's SSH settings give for a name, which may be an alias.
func SSHHostName(alias string) string {
	settings, err := readSSHSettings(alias)
	if err != nil {
		return alias
	}
	return settings.hostName()
}
