package git

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/filemode"
	"github.com/go-git/go-git/v6/plumbing/format/packfile"
	"github.com/go-git/go-git/v6/plumbing/object"
	"github.com/go-git/go-git/v6/storage/memory"
)

// committerEmail is in a domain that is reserved never to exist.
const committerEmail = "noreply@stackyard.invalid"

// apply commits a change to the folder whose path elements are names. It returns the new state and a pack of the new
// objects. The pack is nil if the change alters nothing.
func (s branchState) apply(change Change, names []string) (branchState, []byte, error) {
	objects := newObjects{memory.NewStorage()}
	hash, err := objects.addArchive(change.Archive)
	if err != nil {
		return s, nil, err
	}
	next := branchState{levels: make([][]object.TreeEntry, len(names))}
	for level, name := range slices.Backward(names) {
		entries, old := slices.Clone(s.levels[level]), object.TreeEntry{Mode: filemode.Dir}
		if i := slices.IndexFunc(entries, func(entry object.TreeEntry) bool { return entry.Name == name }); i >= 0 {
			old = entries[i]
			entries = slices.Delete(entries, i, i+1)
		}
		switch {
		case old.Mode != filemode.Dir:
			return s, nil, fmt.Errorf("%s is a file in the repository, where a folder must go; move it", path.Join(names[:level+1]...))
		case old.Hash == hash:
			return s, nil, nil
		case !hash.IsZero():
			entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: hash})
		}
		// Git keeps no empty folder but the top one.
		if next.levels[level], hash = entries, plumbing.ZeroHash; len(entries) > 0 || level == 0 {
			if hash, err = objects.addTree(entries); err != nil {
				return s, nil, err
			}
		}
	}
	commit := &object.Commit{
		Author: signature(change.Author, change.At), Committer: signature("", time.Now()), Message: change.Message, TreeHash: hash,
	}
	if !s.commit.IsZero() {
		commit.ParentHashes = []plumbing.Hash{s.commit}
	}
	if next.commit, err = objects.add(commit); err != nil {
		return s, nil, err
	}
	var pack bytes.Buffer
	_, err = packfile.NewEncoder(&pack, objects, false).Encode(slices.Collect(maps.Keys(objects.Objects)), 0)
	return next, pack.Bytes(), err
}

// signature removes the characters from name that would break a commit's header.
func signature(name string, at time.Time) object.Signature {
	words := strings.FieldsFunc(name, func(r rune) bool { return r <= ' ' || r == '<' || r == '>' })
	return object.Signature{Name: cmp.Or(strings.Join(words, " "), "Stackyard"), Email: committerEmail, When: at}
}

// newObjects collects the objects that a push will send.
type newObjects struct{ *memory.Storage }

func (o newObjects) add(what object.Object) (plumbing.Hash, error) {
	encoded := o.NewEncodedObject()
	if err := what.Encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return o.SetEncodedObject(encoded)
}

func (o newObjects) addTree(entries []object.TreeEntry) (plumbing.Hash, error) {
	sort.Sort(object.TreeEntrySorter(entries))
	return o.add(&object.Tree{Entries: entries})
}

func (o newObjects) addBlob(content io.Reader) (plumbing.Hash, error) {
	encoded := o.NewEncodedObject()
	encoded.SetType(plumbing.BlobObject)
	writer, err := encoded.Writer()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	_, err = io.Copy(writer, content)
	if err := errors.Join(err, writer.Close()); err != nil {
		return plumbing.ZeroHash, err
	}
	return o.SetEncodedObject(encoded)
}

// addArchive gives the tree of a tar.gz, or the zero hash for no files.
func (o newObjects) addArchive(archive []byte) (plumbing.Hash, error) {
	if len(archive) == 0 {
		return plumbing.ZeroHash, nil
	}
	inflated, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return plumbing.ZeroHash, err
	}
	var files []object.TreeEntry
	for reader := tar.NewReader(inflated); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return o.addFiles(files)
		} else if err != nil {
			return plumbing.ZeroHash, err
		}
		file, content := object.TreeEntry{Name: header.Name, Mode: filemode.Regular}, io.Reader(reader)
		switch {
		case header.Typeflag == tar.TypeDir, slices.Contains(strings.Split(strings.ToLower(header.Name), "/"), ".git"):
			continue
		case header.Typeflag == tar.TypeSymlink:
			file.Mode, content = filemode.Symlink, strings.NewReader(header.Linkname)
		case header.Mode&0o100 != 0:
			file.Mode = filemode.Executable
		}
		if file.Hash, err = o.addBlob(content); err != nil {
			return plumbing.ZeroHash, err
		}
		files = append(files, file)
	}
}

// addFiles builds nested trees from entries whose names are full paths, and returns the top tree.
func (o newObjects) addFiles(files []object.TreeEntry) (plumbing.Hash, error) {
	if len(files) == 0 {
		return plumbing.ZeroHash, nil
	}
	var entries []object.TreeEntry
	folders := map[string][]object.TreeEntry{}
	for _, file := range files {
		if folder, rest, inside := strings.Cut(file.Name, "/"); inside {
			file.Name = rest
			folders[folder] = append(folders[folder], file)
		} else {
			entries = append(entries, file)
		}
	}
	for name, inside := range folders {
		hash, err := o.addFiles(inside)
		if err != nil {
			return hash, err
		}
		entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: hash})
	}
	return o.addTree(entries)
}
