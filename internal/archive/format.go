package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
)

const (
	tarHeaderAllowance = 4096
	zipHeaderAllowance = 512
)

// Archive feeds a zip, tar or gzipped tar file to the unpacker.
func (u *Unpacker) Archive(file io.ReaderAt, size int64) error {
	return readArchive(u.ctx, file, size, u.limits, u.tarEntry, u.zipEntry)
}

type (
	tarVisitor func(*tar.Header, io.Reader) error
	zipVisitor func(*zip.File) error
)

// readArchive visits each entry. The content decides the format, since servers and registries label
// archives loosely.
func readArchive(ctx context.Context, file io.ReaderAt, size int64, limits Limits, onTar tarVisitor, onZip zipVisitor) error {
	stream := bufio.NewReader(io.NewSectionReader(file, 0, size))
	magic, _ := stream.Peek(4) // a shorter file fails as a tar below
	switch {
	case size == 0:
		return ErrDamaged(io.ErrUnexpectedEOF)
	case bytes.Equal(magic, []byte("PK\x03\x04")) || bytes.Equal(magic, []byte("PK\x05\x06")):
		return readZip(file, size, limits, onZip)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		inflated, err := gzip.NewReader(stream)
		if err != nil {
			return ErrDamaged(err)
		}
		return ReadTar(ctx, inflated, limits, onTar)
	}
	return ReadTar(ctx, stream, limits, onTar)
}

// ReadTar visits each entry of a plain tar stream.
func ReadTar(ctx context.Context, stream io.Reader, limits Limits, visit func(*tar.Header, io.Reader) error) error {
	// Headers and padding can be a bomb too, and never reach the unpacker's own count.
	stream = &cappedReader{
		ctx: ctx, reader: stream,
		remaining: limits.MaxBytes + limits.Overhead(tarHeaderAllowance), tooLarge: limits.ErrUnpackedBytes(),
	}
	reader := tar.NewReader(stream)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			// Gzip verifies its checksum only at the very end. Zeros may pad the file after that.
			if _, err := io.Copy(io.Discard, stream); err != nil && !errors.Is(err, gzip.ErrHeader) {
				return ErrDamaged(err)
			}
			return nil
		}
		if err != nil {
			return ErrDamaged(err)
		}
		if err := visit(header, reader); err != nil {
			return err
		}
	}
}

func (u *Unpacker) tarEntry(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader || isJunk(header.Name) {
		return u.Count(0)
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return u.Folder(header.Name)
	case tar.TypeReg, tar.TypeGNUSparse:
		return u.File(header.Name, header.FileInfo().Mode(), header.Size, content)
	case tar.TypeSymlink:
		return u.Symlink(header.Name, strings.NewReader(header.Linkname))
	case tar.TypeLink:
		return u.hardLink(header.Name, header.Linkname)
	}
	return errSpecialFile(header.Name)
}

// ExactEntry unpacks an entry that a Writer wrote. Unlike Archive, it keeps the exact mode and skips no names.
func (u *Unpacker) ExactEntry(name string, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return u.Folder(name)
	case tar.TypeSymlink:
		return u.Symlink(name, strings.NewReader(header.Linkname))
	case tar.TypeReg:
		return u.Overwrite(name, header.FileInfo().Mode().Perm(), header.Size, content)
	}
	return errSpecialFile(name)
}

func readZip(file io.ReaderAt, size int64, limits Limits, visit zipVisitor) error {
	// The zip reader loads the whole table of contents before any entry can be counted.
	capped := &cappedReaderAt{reader: file, remaining: limits.Overhead(zipHeaderAllowance), tooLarge: limits.ErrEntries()}
	reader, err := zip.NewReader(capped, size)
	if err != nil {
		return ErrDamaged(err)
	}
	capped.remaining = math.MaxInt64
	if len(reader.File) > limits.MaxEntries {
		return limits.ErrEntries()
	}
	for _, entry := range reader.File {
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

func (u *Unpacker) zipEntry(entry *zip.File) error {
	name, mode := zipName(entry), entry.Mode()
	switch {
	case isJunk(name):
		return nil
	case mode.IsDir() || strings.HasSuffix(name, "/"):
		return u.Folder(name)
	case mode.Type()&^fs.ModeSymlink != 0:
		return errSpecialFile(name)
	}
	content, err := entry.Open()
	if err != nil {
		return entryError(name, err)
	}
	defer func() { _ = content.Close() }()
	if mode&fs.ModeSymlink != 0 {
		return u.Symlink(name, content)
	}
	return u.File(name, mode, zipSize(entry), content)
}

// zipName undoes the backslashes that some Windows tools write.
func zipName(entry *zip.File) string { return strings.ReplaceAll(entry.Name, `\`, "/") }

func zipSize(entry *zip.File) int64 { return int64(min(entry.UncompressedSize64, math.MaxInt64)) }

// isJunk recognises what macOS adds to archives, which would hide a single wrapping folder.
func isJunk(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(element string) bool {
		return element == "__MACOSX" || element == ".DS_Store" || strings.HasPrefix(element, "._")
	})
}

// ErrDamaged returns the error for an archive that cannot be read.
func ErrDamaged(err error) error {
	if errors.As(err, new(LimitError)) {
		return err
	}
	return fmt.Errorf("it is not an intact zip, tar or tar.gz archive (%w); check the address, or make it again", err)
}

// cappedReaderAt fails with tooLarge once more than remaining bytes have been asked of it.
type cappedReaderAt struct {
	reader    io.ReaderAt
	remaining int64
	tooLarge  error
}

func (c *cappedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	if c.remaining -= int64(len(p)); c.remaining < 0 {
		return 0, c.tooLarge
	}
	return c.reader.ReadAt(p, offset)
}
