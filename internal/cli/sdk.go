package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/modfile"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/provider"
)

// sdkAdvice says, for each language, how a program adds the SDK in the folder %[1]s for package %[2]s.
var sdkAdvice = map[string]string{
	language.NodeJS: "Add it with `npm install %[1]s`, and import Program from \"@pulumi/%[2]s\".",
	language.Python: "Add the line %[1]s to requirements.txt, and import Program from pulumi_%[3]s.",
	language.Go:     "Call NewProgram of package %[4]s/%[5]s, then run `go mod edit -replace %[4]s=%[1]s` and `go mod tidy`.",
}

func sdkCommand() *cobra.Command {
	var runtime, name, out string
	command := &cobra.Command{
		Use:   "sdk SOURCE --language go|nodejs|python",
		Short: "Generate a typed component whose inputs are a program's declared config",
		Long: `Generate a typed component whose inputs are a program's declared config.

Run it in the folder of the calling program: a relative SOURCE is kept as you type it.`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if sdkAdvice[runtime] == "" {
				return term.Usagef("--language must be go, nodejs or python")
			}
			opened, err := openSource(command.Context(), args[0], "")
			if err != nil {
				return err
			}
			typed, err := provider.Describe(opened, args[0], name)
			if err != nil {
				return err
			}
			dir := cmp.Or(out, filepath.Join("sdks", typed.Name))
			if err := language.ReplaceSDK(runtime, typed.Schema(), dir); err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Generated the package %s in %s.\n%s\n", typed.Name, dir, advise(runtime, typed.Name, dir))
			return err
		},
	}
	command.Flags().StringVar(&runtime, "language", "", "go, nodejs or python")
	command.Flags().StringVar(&name, "name", "", "the package's name (default: the program's)")
	command.Flags().StringVarP(&out, "out", "o", "", "the `FOLDER` to write (default: sdks/NAME)")
	return command
}

func advise(runtime, pkg, dir string) string {
	module, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	if filepath.IsLocal(dir) {
		dir = "./" + filepath.Clean(dir)
	}
	return fmt.Sprintf(sdkAdvice[runtime], dir, pkg, strings.ReplaceAll(pkg, "-", "_"), modfile.ModulePath(module), strings.ReplaceAll(pkg, "-", ""))
}
