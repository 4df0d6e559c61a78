package language

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// freezeScript prints the lines of a pin, which is a file of constraints. pip takes none for a git requirement,
// so that one's commit is in a comment. What came from a path or another address is left out.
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

func frozenText(lines []string) string {
	slices.Sort(lines)
	return "# pip constraints\n" + strings.Join(slices.Compact(lines), "\n") + "\n"
}

// constrain returns the flags that hold pip to a pin's versions.
func (n pipNeeds) constrain(pin string) ([]string, error) {
	if pin == "" || pin == needsNoPin {
		return nil, nil
	}
	file := filepath.Join(n.scratch, "constraints.txt")
	return []string{"--constraint", file}, errors.Join(os.MkdirAll(n.scratch, 0o700), os.WriteFile(file, []byte(pin), 0o600))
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

// atCommits returns needs whose git requirements are at a pin's commits. They hold until release is called.
func (n pipNeeds) atCommits(pin string) (pinned pipNeeds, release func(), err error) {
	release, n.args = func() {}, slices.Clone(n.args)
	for i, arg := range n.args {
		n.args[i] = withCommits(arg, pin)
	}
	flag := slices.Index(n.args, "-r")
	if flag < 0 {
		return n, release, nil
	}
	listed, err := readIfPresent(filepath.Join(n.dir, n.args[flag+1]))
	rewritten := withCommits(listed, pin)
	if err != nil || rewritten == listed {
		return n, release, err
	}
	// The files that it includes are found from its own folder.
	file, err := os.CreateTemp(n.dir, ".stackyard-*.txt")
	if err != nil {
		return n, release, err
	}
	_, err = file.WriteString(rewritten)
	n.args[flag+1] = file.Name()
	return n, func() { _ = os.Remove(file.Name()) }, errors.Join(err, file.Close())
}
