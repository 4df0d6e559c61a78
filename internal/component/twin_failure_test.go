package component

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReasonHasNoPieceOfAPlaceholder(t *testing.T) {
	for twin, mark := range markers {
		url := placeholderURL("https", twin)
		pieces := []string{
			url, strings.ToUpper(mark), hex.EncodeToString([]byte(url)), base64.StdEncoding.EncodeToString([]byte(url)),
			fmt.Sprintf("%x", sha256.Sum256([]byte(url))),
		}
		for i := range len(mark) - 1 {
			pieces = append(pieces, mark[i:i+2])
		}
		for _, piece := range pieces {
			failure := twinFailure("Traceback:\nValueError: no tier '" + piece + "' here\n")
			require.Equal(t, "it fails on a placeholder for that (ValueError: no tier '[unknown]' here)", failure.reason())
		}
	}
}

func TestATwinsFailureNamesItsCause(t *testing.T) {
	for output, want := range map[string]struct {
		cause string
		own   bool
	}{
		"Program failed with an unhandled exception:\nTraceback:\n  File x\nValueError: bad port":    {"ValueError: bad port", false},
		"Running program 'x' failed with an unhandled exception:\nError [ERR_X]: no\n    at f":       {"Error [ERR_X]: no", false},
		"failed with an unhandled exception:\nSyntaxError: Unexpected token 'h', is not valid JSON":  {"SyntaxError: Unexpected token 'h', is not valid JSON", false},
		"failed with an unhandled exception:\nSyntaxError: Unexpected end of input":                  {"SyntaxError: Unexpected end of input", true},
		"TSError: Unable to compile TypeScript:\nindex.ts(1,7): error TS2322: Type 'x' is not valid": {"index.ts([unknown],[unknown]): error [unknown] Type 'x' is not valid", true},
		"Missing required configuration variable 'p:size'\n\tplease set a value":                     {"Missing required configuration variable 'p:size'", true},
	} {
		require.Contains(t, twinFailure(output).reason(), "("+want.cause+")")
		require.Equal(t, want.own, twinFailure(output).isProgramError(), output)
	}
}
