package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stackyard-dev/stackyard/internal/network"
)

// generatedSuffix is the hash of its content that kustomize appends to a ConfigMap's name.
var generatedSuffix = regexp.MustCompile(`-[2456789bcdfghkmt]{10}$`)

// configMapOptions are the query of a configmap:// reference.
type configMapOptions struct {
	layout  ConfigMapLayout
	context string // of the kubeconfig; "" for the current one
}

// parseConfigMap reads "configmap://namespace/name[//dir][?options]".
func parseConfigMap(u *url.URL) (Ref, error) {
	location, dir, _ := cutSubfolder(u.Path)
	name := strings.Trim(location, "/")
	if u.User != nil || u.Fragment != "" || len(validation.IsDNS1123Label(u.Host)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Ref{}, errors.New("the source does not name a ConfigMap; write configmap://namespace/name in lower case, then any //subfolder")
	}
	ref := Ref{Kind: ConfigMap, remote: &url.URL{Scheme: "configmap", Host: u.Host, Path: "/" + name}}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Ref{}, network.ErrMalformedURL
	}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		switch key {
		case "archiveKey":
			ref.configMap.layout.ArchiveKey = options.Get(key)
		case "context":
			ref.configMap.context = options.Get(key)
		case "items":
			if ref.configMap.layout.Items, err = parseItems(strings.Join(options[key], ",")); err != nil {
				return Ref{}, err
			}
		default:
			return Ref{}, fmt.Errorf("a ConfigMap source has no option %q; it takes items, archiveKey and context", key)
		}
	}
	ref.dir, err = cleanSubfolder(dir)
	return ref, err
}

// parseItems reads a list of "key[:path[:mode]]".
func parseItems(text string) (items []ConfigMapItem, err error) {
	for entry := range strings.SplitSeq(text, ",") {
		key, rest, placed := strings.Cut(entry, ":")
		place, octal, moded := strings.Cut(rest, ":")
		mode, err := strconv.ParseUint(octal, 8, 9)
		if key == "" || (placed && place == "") || (moded && err != nil) {
			return nil, fmt.Errorf("the item %q is malformed; write KEY, KEY:PATH or KEY:PATH:MODE, as in run.sh:bin/run.sh:755", entry)
		}
		item := ConfigMapItem{Key: key, Path: cmp.Or(place, key)}
		if moded {
			item.Mode = new(int32(mode))
		}
		items = append(items, item)
	}
	return items, nil
}

// query spells the options so that parseConfigMap reads them back.
func (o configMapOptions) query() string {
	var items []string
	for _, item := range o.layout.Items {
		text := item.Key + ":" + item.Path
		if item.Mode != nil {
			text += fmt.Sprintf(":%o", *item.Mode)
		}
		items = append(items, text)
	}
	options := url.Values{}
	for key, value := range map[string]string{"archiveKey": o.layout.ArchiveKey, "context": o.context, "items": strings.Join(items, ",")} {
		if value != "" {
			options.Set(key, value)
		}
	}
	if len(options) == 0 {
		return ""
	}
	return "?" + strings.NewReplacer("%2F", "/", "%3A", ":", "%2C", ",").Replace(options.Encode())
}

func (f fetcher) fetchConfigMap(ctx context.Context, revision string) (Tree, error) {
	revision, err := f.requiredDigest(revision)
	if err != nil {
		return Tree{}, err
	}
	if revision == "" || !f.has(f.configMapEntry(revision)) {
		if revision, err = f.storeConfigMap(ctx, revision); err != nil {
			return Tree{}, err
		}
	}
	identity := generatedSuffix.ReplaceAllString(f.ref.location(), "")
	return Tree{
		Root:     filepath.Join(f.entry(f.configMapEntry(revision)), filesDir),
		Dir:      cmp.Or(f.ref.dir, "."),
		Revision: revision,
		Name:     projectName(identity, f.ref.dir),
		Identity: withSubfolder(identity, f.ref.dir),
	}, nil
}

// configMapEntry includes the subfolder, which decides whether an archive's top folder is entered.
func (f fetcher) configMapEntry(revision string) string {
	return fmt.Sprintf("%s-%.8x", revision, sha256.Sum256([]byte(f.ref.dir)))
}

// storeConfigMap brings the ConfigMap into the store and gives its revision, which must be want if that is set.
func (f fetcher) storeConfigMap(ctx context.Context, want string) (string, error) {
	files, err := readConfigMap(ctx, f.ref.configMap.context, f.ref.remote.Host, f.ref.remote.Path[1:])
	if err != nil {
		return "", err
	}
	revision := ConfigMapRevision(files, f.ref.configMap.layout)
	if want != "" && revision != want {
		return "", fmt.Errorf("it has been edited since the revision %s, and a cluster keeps no earlier ones; "+
			"restore its content, or run again to take the new one", want)
	}
	tree, err := arrangeConfigMap(ctx, files, f.ref.configMap.layout, f.ref.dir, f.limits)
	if err != nil {
		return "", err
	}
	return revision, f.addAtomically(f.configMapEntry(revision), func(entry string) error {
		return tree.writeAs(ctx, filepath.Join(entry, filesDir), f.limits)
	})
}
