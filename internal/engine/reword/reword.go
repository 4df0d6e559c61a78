// Package reword rewrites messages for a reader who has no command line. The messages come from Pulumi and from the
// packages below the engine, which do not know who reads them.
package reword

import (
	"io"
	"regexp"
)

// rule replaces advice within one line, since Pulumi's display indents each line and writes it alone.
type rule struct {
	advice  *regexp.Regexp
	instead string
}

func replace(pattern, instead string) rule { return rule{regexp.MustCompile(pattern), instead} }

var rules = []rule{
	// Pulumi's engine, and its SDKs.
	replace("To unprotect the resource, (either )?remove the `protect` flag from the resource in your Pulumi program and run `pulumi up`(, or use the command:)?",
		"To unprotect it, first deploy the program without the option `protect` on that resource."),
	replace("\n?[ \t]*`pulumi state unprotect .*`", ""),
	replace("you can repair your stack using `pulumi refresh` which", "you can have the stack refreshed, which"),
	replace("\n*Note that `pulumi refresh` will need to be run interactively.*", ""),
	replace("(?i)set a value using the command `pulumi config set (?:--secret )?([^\\s`]+) <value>`", "give a value for $1"),
	replace("previously-imported resources that still specify an ID may not be replaced; please remove the `import` declaration from your program;",
		"a resource cannot be replaced while it is imported, so the update fails if these differ from the real ones:"),
	replace("; run `pulumi (plugin )?install[^`]*` to (retry manually|resolve them)", ""),
	replace("; remove it with `pulumi state remove [^`]*` before retrying", ""),
	replace("; use `pulumi org set-default` to change the default organization", ""),
	replace("Either include resource in --target list or pass --target-dependents to proceed", "Make it a target too"),
	replace("(the )?--target list", "the targets"),

	// State and keys.
	replace(`no passphrase: set PULUMI_CONFIG_PASSPHRASE, or PULUMI_CONFIG_PASSPHRASE_FILE to a file that holds it`, "no passphrase was given"),
	replace(`: check PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE`, ""),
	replace("run this command again, or `stackyard unlock`", "try again"),
	replace("run `stackyard unlock -s [^`]*`( first)?", "have the stack unlocked$1"),
	replace(`; set PULUMI_HOME to a folder of your own, or pass --backend`, ""),
	replace(`set one, or set PULUMI_ACCESS_TOKEN to use Pulumi Cloud`, "none is set, and there is no access token for Pulumi Cloud"),
	replace(`: set PULUMI_ACCESS_TOKEN`, ": no access token was given"),
	replace(`the access token in PULUMI_ACCESS_TOKEN`, "the access token"),
	replace(`: -s names the stack, and --secret KEY=VALUE sets a secret`, ""),
	replace(", which `pulumi state repair` may mend", ""),
	replace(": deploy it with `pulumi`", ""),

	// The machine, its plugins and its limits.
	replace(`[:;] set STACKYARD_HOME( to a writable folder)?`, ""),
	replace(`: unset PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION to have it downloaded, or put \S+ on PATH`, ", and downloads of plugins are turned off"),
	replace("install Pulumi \\(\\S+\\), or run `pulumi plugin install language \\S+`", "it must be installed where the runners run"),
	replace(` \(STACKYARD_MAX_NESTING\)`, ""),
}

// Text drops or replaces advice to use a flag, a variable or a command.
func Text(text string) string {
	for _, rule := range rules {
		text = rule.advice.ReplaceAllString(text, rule.instead)
	}
	return text
}

// Writer applies Text to each write.
func Writer(to io.Writer) io.Writer { return &writer{to} }

type writer struct{ to io.Writer }

func (w *writer) Write(content []byte) (int, error) {
	if _, err := io.WriteString(w.to, Text(string(content))); err != nil {
		return 0, err
	}
	return len(content), nil
}

// Error applies Text to the message of err, which may be nil.
func Error(err error) error {
	if err == nil {
		return nil
	}
	return reworded{err}
}

type reworded struct{ cause error }

func (e reworded) Error() string { return Text(e.cause.Error()) }

func (e reworded) Unwrap() error { return e.cause }
