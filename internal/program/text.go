package program

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxManifestBytesDefault = 8 << 20
	maxManifestBytesEnv     = "STACKYARD_MAX_MANIFEST_BYTES"
	byteOrderMark           = "\uFEFF"
)

// ReadText reads a YAML or JSON file as people save it (UTF-8 or UTF-16, with a
// byte order mark, with CRLF) and returns plain UTF-8 with LF line ends. It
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
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return nil, fmt.Errorf("%s ends in the middle of a UTF-16 character; save it as UTF-8", path)
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	data = bytes.TrimLeft(data, byteOrderMark)
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	for offset := 0; offset < len(data); {
		r, size := utf8.DecodeRune(data[offset:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return nil, fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", path, lineAt(data, offset))
		}
		offset += size
	}
	return data, nil
}

// utf16Order returns nil unless data is UTF-16. Without a byte order mark it
// goes by the first character, which in YAML and JSON files is ASCII.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:max(0, min(offset, len(text)))], []byte("\n"))
}
