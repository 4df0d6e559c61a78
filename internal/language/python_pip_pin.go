package language

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// freezeScript prints the lines of a pin, which is a pip constraints file. A git requirement cannot be a constraint,
// so its commit goes in a comment. Packages installed from a path or another URL are left out.
const freezeScript = `import json
from importlib.metadata import distributions
for found in distributions():
    origin = json.loads(found.read_text("direct_url.json") or "{}")
    git = origin.get("vcs_info", {})
    if not origin:
        print(f"{found.metadata['Name']}=={found.version}")
    elif git.get("vcs") == "git":
        ref = "@" + git["requested_revision"] if "requested_revision" in git else ""
        print("# git", origin["url"] + ref, git["commit_id"])`

func constraintsText(lines []string) string {
	slices.Sort(lines)
	return "# pip constraints\n" + strings.Join(slices.Compact(lines), "\n") + "\n"
}

// constraintFlags returns the flags that hold pip to a pin's versions.
func (p pipInstall) constraintFlags(pin string) ([]string, error) {
	if pin == "" || pin == needsNoPin {
		return nil, nil
	}
	file := filepath.Join(p.scratch, "constraints.txt")
	return []string{"--constraint", file}, errors.Join(os.MkdirAll(p.scratch, 0o700), os.WriteFile(file, []byte(pin), 0o600))
}

var (
	pinnedCommit = regexp.MustCompile(`(?m)^# git (\S+) (\w+)$`)
	// gitRequirement captures a repository's address, and then any ref.
	gitRequirement = regexp.MustCompile(`git\+(\w+://[^/\s]*/[^\s#;@]*)(@[^\s#;]*)?`)
)

// withCommits puts a pin's commits in place of the refs of git requirements.
func withCommits(requirements, pin string) string {
	// pip records an address with or without its credentials.
	plain := func(address string) string { return urlCredentials.ReplaceAllString(os.ExpandEnv(address), "//") }
	commits := map[string]string{}
	for _, line := range pinnedCommit.FindAllStringSubmatch(pin, -1) {
		commits[plain(line[1])] = line[2]
	}
	return gitRequirement.ReplaceAllStringFunc(requirements, func(requirement string) string {
		parts := gitRequirement.FindStringSubmatch(requirement)
		if commit := commits[plain(parts[1]+parts[2])]; commit != "" {
			return "git+" + parts[1] + "@" + commit
		}
		return requirement
	})
}

// atCommits returns a copy of p whose git requirements name the pin's commits. release removes its temporary requirements file.
func (p pipInstall) atCommits(pin string) (pinned pipInstall, release func(), err error) {
	release, p.args = func() {}, slices.Clone(p.args)
	for i, arg := range p.args {
		p.args[i] = withCommits(arg, pin)
	}
	flag := slices.Index(p.args, "-r")
	if flag < 0 {
		return p, release, nil
	}
	listed, err := readIfPresent(filepath.Join(p.dir, p.args[flag+1]))
	rewritten := withCommits(listed, pin)
	if err != nil || rewritten == listed {
		return p, release, err
	}
	// The rewritten file goes beside the original, since pip resolves a file's -r and -c lines from that file's folder.
	file, err := os.CreateTemp(p.dir, ".stackyard-*.txt")
	if err != nil {
		return p, release, err
	}
	_, err = file.WriteString(rewritten)
	p.args[flag+1] = file.Name()
	return p, func() { _ = os.Remove(file.Name()) }, errors.Join(err, file.Close())
}
