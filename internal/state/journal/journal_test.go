package journal_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/state/journal"
)

var samples = []any{"one", map[string]any{"lines": "a\nb\r\n"}, 3.0, []any{"é", nil}}

// write returns a journal, and its length when each record was acknowledged.
func write(t testing.TB, records []any) (content []byte, acknowledged []int) {
	w := journal.NewWriter(func(lines []byte) error {
		content = append(content, lines...)
		return nil
	})
	for _, record := range records {
		w.Add(record)
		require.NoError(t, w.Sync())
		acknowledged = append(acknowledged, len(content))
	}
	return content, acknowledged
}

func decode(t testing.TB, records [][]byte) []any {
	values := make([]any, len(records))
	for i, record := range records {
		require.NoError(t, json.Unmarshal(record, &values[i]))
	}
	return values
}

func TestAJournalCutAtAnyByteKeepsWhatWasAcknowledged(t *testing.T) {
	content, acknowledged := write(t, samples)
	whole := 0
	for length := range len(content) + 1 {
		if length == acknowledged[whole] {
			whole++
		}
		records, err := journal.Read(content[:length])
		require.NoError(t, err, "cut at %d", length)
		require.Equal(t, samples[:whole], decode(t, records), "cut at %d", length)
	}
}

func TestAnyFlippedBitIsNoticed(t *testing.T) {
	content, _ := write(t, samples)
	// Without its end, the last line is one that was cut short.
	for bit := range 8 * (len(content) - 1) {
		damaged := bytes.Clone(content)
		damaged[bit/8] ^= 1 << (bit % 8)
		records, err := journal.Read(damaged)
		require.Error(t, err, "bit %d", bit)
		require.Equal(t, samples[:len(records)], decode(t, records))
	}
}

func TestALostLineIsNoticed(t *testing.T) {
	content, ends := write(t, samples)
	records, err := journal.Read(append(content[:ends[0]], content[ends[1]:]...))
	require.EqualError(t, err, "line 3 does not match its checksum")
	assert.Len(t, records, 1)
}

func TestALaterVersionIsRefused(t *testing.T) {
	_, err := journal.Read([]byte("stackyard-journal 2\n"))
	require.ErrorIs(t, err, journal.ErrNewer)
}

func TestCallersThatWaitShareAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers = 10
		writes, returned := make(chan []byte), make(chan error, callers)
		w := journal.NewWriter(func(lines []byte) error {
			writes <- lines
			return nil
		})
		var group sync.WaitGroup
		for i := range callers {
			group.Go(func() {
				w.Add(i)
				returned <- w.Sync()
			})
			synctest.Wait()
		}
		require.Empty(t, returned, "nothing is durable yet")
		first := <-writes
		synctest.Wait()
		require.Len(t, returned, 1)
		records, err := journal.Read(append(first, <-writes...))
		require.NoError(t, err)
		assert.Len(t, records, callers)
		group.Wait()
		for range callers {
			assert.NoError(t, <-returned)
		}
	})
}

func TestNothingFollowsAFailedWrite(t *testing.T) {
	full, writes := errors.New("the disk is full"), 0
	w := journal.NewWriter(func([]byte) error {
		if writes++; writes == 1 {
			return full
		}
		return nil
	})
	for range 2 {
		w.Add("step")
		require.ErrorIs(t, w.Sync(), full)
	}
	assert.Equal(t, 1, writes)
}

func FuzzRead(f *testing.F) {
	sound, ends := write(f, samples)
	for _, seed := range [][]byte{sound, sound[ends[0]:], sound[:ends[1]+4], []byte("stackyard-journal 99999999999999999999\n"), {0, 0, '\n'}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		records, err := journal.Read(content)
		if lines := bytes.Count(content, []byte("\n")); err == nil {
			require.Len(t, records, max(lines-1, 0), "a whole line was dropped in silence")
		}

		records, _ = journal.Read(append(bytes.Clone(sound), content...))
		require.GreaterOrEqual(t, len(records), len(samples))
		require.Equal(t, samples, decode(t, records[:len(samples)]), "what follows a record must not harm it")

		written, _ := write(t, []any{string(content), content})
		records, err = journal.Read(written)
		require.NoError(t, err)
		var back []byte
		require.NoError(t, json.Unmarshal(records[1], &back))
		require.Equal(t, string(content), string(back))
	})
}

func TestALargeBatchIsStoredInPiecesThatKeepAddedRecordsTogether(t *testing.T) {
	var pieces [][]byte
	w := journal.NewWriter(func(lines []byte) error {
		pieces = append(pieces, lines)
		return nil
	})
	large := strings.Repeat("x", 5<<20)
	w.Add(large, "with the start")
	w.Add(large)
	w.Add("last")
	require.NoError(t, w.Sync())

	require.Len(t, pieces, 3)
	first, err := journal.Read(pieces[0])
	require.NoError(t, err)
	require.Len(t, first, 2)
	all, err := journal.Read(bytes.Join(pieces, nil))
	require.NoError(t, err)
	require.Equal(t, []any{large, "with the start", large, "last"}, decode(t, all))
}
