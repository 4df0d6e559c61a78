package journal

import (
	"bytes"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"io"
	"runtime/debug"
)

// NewBuffer has room for a whole state of about this size, so that it need not be copied as it grows.
func NewBuffer(size int64) *bytes.Buffer {
	const large = 32 << 20
	if size > large {
		// So large a block cannot reuse the gaps in the heap, and would come on top of them and of the last such block.
		debug.FreeOSMemory()
	}
	return bytes.NewBuffer(make([]byte, 0, size+size/16))
}

// WriteJSON appends what json.Marshal would give, with no second copy of it in memory.
func WriteJSON(buffer *bytes.Buffer, value any) error {
	// An encoder that sees a bytes.Buffer doubles it well before it is full.
	return jsonv2.MarshalWrite(struct{ io.Writer }{buffer}, value, json.DefaultOptionsV1())
}
