package source

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
)

const (
	tarHeaderAllowance = 4096
	zipHeaderAllowance = 512
)

// archive feeds a zip, tar or gzipped tar file to the unpacker. The content decides which, since
// servers and registries label them loosely.
func (u *unpacker) archive(file *os.File, size int64) error {
	stream := bufio.NewReader(io.NewSectionReader(file, 0, size))
	magic, _ := stream.Peek(4) // a shorter file fails as a tar below
	switch {
	case size == 0:
		return errDamaged(io.ErrUnexpectedEOF)
	case bytes.Equal(magic, []byte("PK\x03\x04")) || bytes.Equal(magic, []byte("PK\x05\x06")):
		return u.zip(file, size)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		inflated, err := gzip.NewReader(stream)
		if err != nil {
			return errDamaged(err)
		}
		return u.tar(inflated)
	}
	return u.tar(stream)
}

func (u *unpacker) tar(stream io.Reader) error {
	// Headers and padding can be a bomb too, and never reach the unpacker's own count.
	stream = &cappedReader{
		ctx: u.ctx, reader: stream,
		remaining: u.limits.MaxBytes + u.limits.overhead(tarHeaderAllowance), tooLarge: u.limits.errUnpackedBytes(),
	}
	reader := tar.NewReader(stream)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			// Gzip verifies its checksum only at the very end. Zeros may pad the file after that.
			if _, err := io.Copy(io.Discard, stream); err != nil && !errors.Is(err, gzip.ErrHeader) {
				return errDamaged(err)
			}
			return nil
		}
		if err != nil {
			return errDamaged(err)
		}
		if err := u.tarEntry(header, reader); err != nil {
			return err
		}
	}
}

func (u *unpacker) tarEntry(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader || isJunk(header.Name) {
		return u.count(0)
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return u.folder(header.Name)
	case tar.TypeReg, tar.TypeGNUSparse:
		return u.file(header.Name, header.FileInfo().Mode(), header.Size, content)
	case tar.TypeSymlink:
		return u.symlink(header.Name, strings.NewReader(header.Linkname))
	case tar.TypeLink:
		return u.hardLink(header.Name, header.Linkname)
	}
	return errSpecialFile(header.Name)
}

func (u *unpacker) zip(file io.ReaderAt, size int64) error {
	// The zip reader loads the whole table of contents before any entry can be counted.
	capped := &cappedReaderAt{reader: file, remaining: u.limits.overhead(zipHeaderAllowance), tooLarge: u.limits.errEntries()}
	reader, err := zip.NewReader(capped, size)
	if err != nil {
		return errDamaged(err)
	}
	capped.remaining = math.MaxInt64
	if len(reader.File) > u.limits.MaxEntries {
		return u.limits.errEntries()
	}
	for _, entry := range reader.File {
		if err := u.zipEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) zipEntry(entry *zip.File) error {
	name := strings.ReplaceAll(entry.Name, `\`, "/") // as some Windows tools write it
	mode := entry.Mode()
	switch {
	case isJunk(name):
		return nil
	case mode.IsDir() || strings.HasSuffix(name, "/"):
		return u.folder(name)
	case mode.Type()&^fs.ModeSymlink != 0:
		return errSpecialFile(name)
	}
	content, err := entry.Open()
	if err != nil {
		return entryError(name, err)
	}
	defer func() { _ = content.Close() }()
	if mode&fs.ModeSymlink != 0 {
		return u.symlink(name, content)
	}
	return u.file(name, mode, int64(min(entry.UncompressedSize64, math.MaxInt64)), content)
}

// isJunk recognises what macOS adds to archives, which would hide a single wrapping folder.
func isJunk(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(element string) bool {
		return element == "__MACOSX" || element == ".DS_Store" || strings.HasPrefix(element, "._")
	})
}

func errDamaged(err error) error {
	if errors.As(err, new(limitError)) {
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
