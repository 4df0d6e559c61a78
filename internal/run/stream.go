package run

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// ErrNoResult means that a runner's output ended before its result: it died, or is still running.
var ErrNoResult = errors.New("the runner gave no result")

// Order is all that a runner is given. It holds secrets.
type Order struct {
	Spec Spec `json:"spec"`
	// Key encrypts the result, so that it can pass through a log. NewKey makes one.
	Key []byte `json:"key"`
	// Hidden are the secrets to mask besides the Spec's secret config, such as credentials in the environment.
	Hidden []string `json:"hidden,omitempty"`
	// Gate is nil for a runner that may begin at once.
	Gate *Gate `json:"gate,omitempty"`
	// ResultLimit, if set, is the size in bytes of the largest result that the runner's log can carry. Result.Files is
	// dropped from a larger one, and a plan that is too large fails the run.
	ResultLimit int `json:"resultLimit,omitempty"`
	// CancelFile, if set, is a file that cancels the run once it is not empty.
	CancelFile string `json:"cancelFile,omitempty"`
	// PackedBounds is Spec.Bounds in an order that is Packed.
	PackedBounds []byte `json:"packedBounds,omitempty"`
}

// Gate is a server that a runner must ask before it begins, and that has the run's files.
// Requests carry the token as a bearer token:
//
//	POST URL/begin       204 lets this runner begin, and may be asked again; 403 tells it to end
//	GET  URL/trees/KEY   a snapshot of a source
type Gate struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Trees are the keys of the snapshots that the run needs in its store of sources.
	Trees []string `json:"trees,omitempty"`
}

// NewKey returns a key for one run.
func NewKey() []byte {
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	return key
}

// record is one line of a runner's output.
type record struct {
	Event
	Sealed []byte `json:"sealed,omitempty"`
}

const resultKind EventKind = "result"

func newCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("the run's key: %w", err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Writer writes a runner's output: a line of JSON for each event, and last the encrypted result.
type Writer struct {
	mu     sync.Mutex
	lines  *json.Encoder
	cipher cipher.AEAD
}

// NewWriter returns a writer that encrypts the result with key.
func NewWriter(out io.Writer, key []byte) (*Writer, error) {
	sealer, err := newCipher(key)
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	return &Writer{lines: lines, cipher: sealer}, err
}

// Event writes an event. A reader that has gone away is no reason to stop an update.
func (w *Writer) Event(event Event) { _ = w.write(record{Event: event}) }

// Finish writes the result.
func (w *Writer) Finish(result Result) error {
	content, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return w.write(record{Event: Event{Kind: resultKind}, Sealed: w.cipher.Seal(nil, nil, content, nil)})
}

func (w *Writer) write(line record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lines.Encode(line)
}

// Read follows a runner's output up to its result. Any other line, such as that of a crash, reaches onEvent as Text.
func Read(in io.Reader, key []byte, onEvent func(Event)) (Result, error) {
	opener, err := newCipher(key)
	if err != nil {
		return Result{}, err
	}
	for lines := bufio.NewReader(in); ; {
		line, readErr := lines.ReadBytes('\n')
		var parsed record
		switch {
		case len(line) == 0:
		case json.Unmarshal(line, &parsed) != nil || parsed.Kind == "":
			onEvent(Event{Kind: Text, Text: string(bytes.TrimRight(line, "\r\n"))})
		case parsed.Kind != resultKind:
			onEvent(parsed.Event)
		default:
			// A result that does not decrypt belongs to another run.
			if content, err := opener.Open(nil, nil, parsed.Sealed, nil); err == nil {
				var result Result
				err = json.Unmarshal(content, &result)
				return result, err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return Result{}, ErrNoResult
		} else if readErr != nil {
			return Result{}, readErr
		}
	}
}

// IsOnlyActivity reports whether output holds nothing but Activity events. A stuck runner keeps sending those, so they
// are no sign of progress.
func IsOnlyActivity(output []byte) bool {
	for line := range bytes.Lines(output) {
		var event Event
		if json.Unmarshal(line, &event) != nil || event.Kind != Activity {
			return false
		}
	}
	return true
}
