package journal

import (
	"bytes"
	"hash/crc32"
	"sync"
)

// pieceBytes bounds the memory of a write: a batch that is larger is stored in several pieces.
const pieceBytes = 4 << 20

// Writer appends records. Callers that sync at the same time share a write.
type Writer struct {
	// FirstSize is about the size of the first write, so that its buffer need not be copied as it grows.
	FirstSize int64

	store func(lines []byte) error

	mu      sync.Mutex
	settled *sync.Cond
	// queue has the records of each call of Add.
	queue [][]any
	// added and durable count those calls.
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

// Add queues records, which must not change afterwards. They are stored in one piece.
func (w *Writer) Add(records ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, records)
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

func (w *Writer) write(batch [][]any) error {
	lines := &bytes.Buffer{}
	if !w.begun {
		lines = NewBuffer(w.FirstSize)
		lines.WriteString(firstLine)
		w.begun = true
	}
	for i, records := range batch {
		for _, record := range records {
			if err := w.encode(lines, record); err != nil {
				return err
			}
		}
		if lines.Len() >= pieceBytes || i == len(batch)-1 {
			if err := w.store(lines.Bytes()); err != nil {
				return err
			}
			lines = &bytes.Buffer{}
		}
	}
	return nil
}

// encode leaves room for the checksum, and fills it in once the record is there.
func (w *Writer) encode(lines *bytes.Buffer, record any) error {
	start := lines.Len()
	prefix, _ := lines.Write(append(checksumText(0), ' '))
	if err := WriteJSON(lines, record); err != nil {
		return err
	}
	line := lines.Bytes()[start:]
	w.sum = crc32.Update(w.sum, castagnoli, line[prefix:])
	copy(line, checksumText(w.sum))
	return lines.WriteByte('\n')
}
