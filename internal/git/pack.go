package git

import (
	"bufio"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/format/packfile"
	"github.com/go-git/go-git/v6/storage/filesystem"
	"github.com/go-git/go-git/v6/storage/memory"

	"github.com/stackyard-dev/stackyard/internal/archive"
)

const (
	// treeEntryAllowance is the room for one name in a tree object.
	treeEntryAllowance = 512
	// historyFactor is how many times the limits a whole history may hold.
	historyFactor = 8
	// spareObjects allows for the commit, its top tree and any annotated tags, which do not count as entries.
	spareObjects = 16
)

// packReceiver takes a pack from the server into a file. The library inflates a pack in memory as
// it indexes it, so the pack is measured against the limits first.
type packReceiver struct {
	*memory.Storage // holds the session's bookkeeping, never an object

	file       *os.File
	size       int64
	limits     archive.Limits
	overflowed bool
}

func newPackReceiver(file *os.File, limits archive.Limits) *packReceiver {
	return &packReceiver{Storage: memory.NewStorage(), file: file, limits: limits}
}

// PackfileWriter makes the library hand over the pack unparsed.
func (p *packReceiver) PackfileWriter() (io.WriteCloser, error) { return packWriter{p}, nil }

type packWriter struct{ receiver *packReceiver }

func (w packWriter) Write(data []byte) (int, error) {
	p := w.receiver
	if p.size += int64(len(data)); p.size > p.limits.MaxBytes {
		p.overflowed = true
		return 0, p.limits.ErrDownloadBytes()
	}
	return p.file.Write(data)
}

func (packWriter) Close() error { return nil }

// index checks the received pack and makes its objects readable from storage.
func (p *packReceiver) index(ctx context.Context, storage *filesystem.Storage, history bool) error {
	maxBytes := p.limits.MaxBytes + p.limits.Overhead(treeEntryAllowance)
	maxObjects := int64(p.limits.MaxEntries) + spareObjects
	if history {
		maxBytes, maxObjects = maxBytes*historyFactor, maxObjects*historyFactor
	}
	read := func() io.Reader {
		return archive.Cap(ctx, io.NewSectionReader(p.file, 0, p.size), p.size, nil)
	}
	err := p.measure(bufio.NewReader(read()), maxBytes, maxObjects)
	if err == nil {
		err = packfile.UpdateObjectStorage(storage, read())
	}
	if err != nil && !errors.As(err, new(archive.LimitError)) {
		return fmt.Errorf("the server sent a damaged pack (%w); try again", err)
	}
	return err
}

// measure adds up what a pack's objects inflate to, holding none of them.
func (p *packReceiver) measure(pack *bufio.Reader, maxBytes, maxObjects int64) error {
	var header struct{ Magic, Version, Objects uint32 }
	if err := binary.Read(pack, binary.BigEndian, &header); err != nil {
		return err
	}
	if int64(header.Objects) > maxObjects {
		return p.limits.ErrEntries()
	}
	var inflater packInflater
	for range header.Objects {
		size, isDelta, err := readObjectHeader(pack)
		if err != nil {
			return err
		}
		if size <= uint64(maxBytes) {
			if size, err = inflater.skip(pack, int64(size), isDelta); err != nil {
				return err
			}
		}
		if size > uint64(maxBytes) {
			return p.limits.ErrUnpackedBytes()
		}
		maxBytes -= int64(size)
	}
	return nil
}

// readObjectHeader reads up to an object's compressed data, and gives that data's inflated size.
func readObjectHeader(pack *bufio.Reader) (size uint64, isDelta bool, err error) {
	// The header is a varint whose bits 4 to 6 are the type, and whose other bits are the size.
	value, err := binary.ReadUvarint(pack)
	if err != nil {
		return 0, false, err
	}
	kind := plumbing.ObjectType(value >> 4 & 0b111)
	switch kind {
	case plumbing.OFSDeltaObject:
		_, err = binary.ReadUvarint(pack) // the base's offset, which ends the way a varint does
	case plumbing.REFDeltaObject:
		_, err = pack.Discard(plumbing.ZeroHash.Size())
	}
	return value>>7<<4 | value&0b1111, kind.IsDelta(), err
}

// packInflater reuses one decompressor for all objects.
type packInflater struct {
	zlib     io.ReadCloser
	inflated bufio.Reader
}

// skip reads past an object's data, and returns the object's inflated size. For a delta, that covers the size of its result.
func (i *packInflater) skip(pack *bufio.Reader, size int64, isDelta bool) (room uint64, err error) {
	if resetter, ok := i.zlib.(zlib.Resetter); ok {
		err = resetter.Reset(pack, nil)
	} else {
		i.zlib, err = zlib.NewReader(pack)
	}
	if err != nil {
		return 0, err
	}
	data := &io.LimitedReader{R: i.zlib, N: size + 1}
	i.inflated.Reset(data)
	if isDelta { // it starts with the sizes of its base and of its result
		if _, err = binary.ReadUvarint(&i.inflated); err == nil {
			room, err = binary.ReadUvarint(&i.inflated)
		}
	}
	if err == nil {
		_, err = io.Copy(io.Discard, &i.inflated)
	}
	if err == nil && data.N == 0 {
		err = errors.New("an object is larger than its header says")
	}
	return max(room, uint64(size)), err
}
