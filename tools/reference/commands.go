package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/cli/outline"
)

func commandsPage(document []byte) (page []byte, err error) {
	var commands []outline.Command
	if err := json.Unmarshal(document, &commands); err != nil {
		return nil, err
	}
	// Leave out the commands that only group others, and Cobra's own completion commands.
	commands = slices.DeleteFunc(slices.Clone(commands), func(command outline.Command) bool {
		return strings.HasPrefix(command.Path, "stackyard completion") ||
			slices.ContainsFunc(commands, func(other outline.Command) bool { return strings.HasPrefix(other.Path, command.Path+" ") })
	})
	page = append(page, "# Command reference\n\nEvery command and flag, as `--help` gives them. [Command line](command-line.md) explains what they share.\n\n"+
		"| Command | Does |\n|---|---|\n"...)
	for _, command := range commands {
		page = fmt.Appendf(page, "| [`%s`](#%s) | %s |\n", command.Path, strings.ReplaceAll(command.Path, " ", "-"), cell(command.Short))
	}
	for _, command := range commands {
		page = appendCommand(page, command)
	}
	return page, nil
}

func appendCommand(page []byte, command outline.Command) []byte {
	help := []string{command.Usage}
	if details := strings.TrimSpace(strings.TrimPrefix(command.Long, command.Short+".")); details != "" {
		help = append(help, details)
	}
	if len(command.Aliases) > 0 {
		help = append(help, "Also spelt: "+strings.Join(command.Aliases, ", "))
	}
	if command.Example != "" {
		help = append(help, "Examples:\n"+command.Example)
	}
	page = fmt.Appendf(page, "\n## %s\n\n%s.\n\n```text\n%s\n```\n", command.Path, cell(command.Short), strings.Join(help, "\n\n"))
	if len(command.Flags) > 0 {
		page = append(page, "\n| Flag | Default | Meaning |\n|---|---|---|\n"...)
	}
	for _, flag := range command.Flags {
		page = fmt.Appendf(page, "| `%s` | %s | %s |\n", spelling(flag), defaultOf(flag), cell(flag.Usage))
	}
	return page
}

func spelling(flag outline.Flag) string {
	text := "--" + flag.Name
	if flag.Shorthand != "" {
		text = "-" + flag.Shorthand + ", " + text
	}
	switch flag.Type {
	case "bool":
		return text
	case "stringArray", "stringSlice":
		return text + " string..."
	}
	return text + " " + strings.TrimRight(flag.Type, "2346")
}

func defaultOf(flag outline.Flag) string {
	switch {
	case flag.Required:
		return "required"
	case slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.Default):
		return ""
	}
	return "`" + flag.Default + "`"
}
