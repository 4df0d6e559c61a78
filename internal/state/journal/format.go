// Package journal writes and reads a log of JSON records that survives a crash at any byte.
//
// The first line names the format and its version. Each further line is a checksum, a space and a record. The checksum
// is the CRC-32C of all records so far, so a lost or misplaced line is noticed too.
package journal

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
)

// Version covers both the format of the lines and the records that package state puts in them.
const Version = 1

const title = "stackyard-journal "

var (
	firstLine  = title + strconv.Itoa(Version) + "\n"
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// ErrNewer means that a later release wrote the journal.
var ErrNewer = errors.New("a newer Stackyard wrote it: use that version, or a later one")

func checksumText(sum uint32) []byte { return fmt.Appendf(nil, "%08x", sum) }

// Read returns a journal's records. A last line without a newline is dropped: its write was cut short, and never
// reported as a success. Any other fault is an error, returned with the records before it.
func Read(content []byte) ([][]byte, error) {
	first, rest, whole := bytes.Cut(content, []byte("\n"))
	if !whole {
		return nil, nil
	}
	if err := checkVersion(first); err != nil {
		return nil, err
	}
	var records [][]byte
	var sum uint32
	for line := range bytes.Lines(rest) {
		line, whole := bytes.CutSuffix(line, []byte("\n"))
		if !whole {
			break
		}
		stated, record, spaced := bytes.Cut(line, []byte(" "))
		sum = crc32.Update(sum, castagnoli, record)
		if !spaced || len(record) == 0 || !bytes.Equal(stated, checksumText(sum)) {
			return records, fmt.Errorf("line %d does not match its checksum", len(records)+2)
		}
		records = append(records, record)
	}
	return records, nil
}

func checkVersion(line []byte) error {
	if string(line)+"\n" == firstLine {
		return nil
	}
	text, titled := bytes.CutPrefix(line, []byte(title))
	if version, err := strconv.Atoi(string(text)); titled && err == nil && version > Version {
		return ErrNewer
	}
	return errors.New("line 1 is not the start of a journal")
}
