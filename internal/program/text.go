package program

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxManifestBytesDefault = 8 << 20
	maxManifestBytesEnv     = "STACKYARD_MAX_MANIFEST_BYTES"
	byteOrderMark           = "\uFEFF"
)

// ReadText reads a YAML or JSON file as people save it (UTF-8, or UTF-16 with its
// byte order mark, with any line ends) and returns plain UTF-8 with LF line ends. It
// refuses a file above the manifest size limit.
func ReadText(path string) ([]byte, error) {
	limit, err := maxManifestBytes()
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes; set %s to raise it",
			path, limit, maxManifestBytesEnv)
	}
	return cleanText(path, data)
}

func maxManifestBytes() (int64, error) {
	setting := os.Getenv(maxManifestBytesEnv)
	if setting == "" {
		return maxManifestBytesDefault, nil
	}
	// 63 bits leave room for the byte that ReadText reads past the limit.
	limit, err := strconv.ParseInt(setting, 10, 63)
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf("%s must be a positive number of bytes, not %q", maxManifestBytesEnv, setting)
	}
	return limit, nil
}

func cleanText(path string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	// After an error, text ends where the fault is.
	text, _, hasNull := bytes.Cut([]byte(lineEnds.Replace(string(text))), []byte{0})
	if err != nil || hasNull {
		return nil, fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", path, lineAt(text, len(text)))
	}
	return text, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:max(0, min(offset, len(text)))], []byte("\n"))
}
