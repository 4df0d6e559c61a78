package journal

import (
	"encoding/json"
	"hash/crc32"
	"sync"
)

// Writer appends records. Callers that sync at the same time share a write.
type Writer struct {
	store func(lines []byte) error

	mu      sync.Mutex
	settled *sync.Cond
	queue   []any
	// added and durable count records.
	added, durable int
	writing        bool
	// failure is permanent: after a failed write, it is unknown where the journal ends.
	failure error

	// Only the caller that set writing may use these fields.
	begun bool
	sum   uint32
}

// NewWriter returns a writer that stores nothing before its first Sync. It calls store for one batch at a time, and
// store must return only once the batch is durable.
func NewWriter(store func(lines []byte) error) *Writer {
	w := &Writer{store: store}
	w.settled = sync.NewCond(&w.mu)
	return w
}

// Add queues a record, which must not change afterwards.
func (w *Writer) Add(record any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, record)
	w.added++
}

// Sync returns nil once every record that was added before the call is durable.
func (w *Writer) Sync() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for wanted := w.added; w.durable < wanted; {
		switch {
		case w.failure != nil:
			return w.failure
		case w.writing:
			w.settled.Wait()
		default:
			batch := w.queue
			w.queue, w.writing = nil, true
			w.mu.Unlock()
			err := w.write(batch)
			w.mu.Lock()
			if w.writing, w.failure = false, err; err == nil {
				w.durable += len(batch)
			}
			w.settled.Broadcast()
		}
	}
	return nil
}

func (w *Writer) write(batch []any) error {
	var lines []byte
	if !w.begun {
		lines, w.begun = []byte(firstLine), true
	}
	for _, record := range batch {
		encoded, err := json.Marshal(record)
		if err != nil {
			return err
		}
		w.sum = crc32.Update(w.sum, castagnoli, encoded)
		lines = append(append(lines, checksumText(w.sum)...), ' ')
		lines = append(append(lines, encoded...), '\n')
	}
	return w.store(lines)
}
