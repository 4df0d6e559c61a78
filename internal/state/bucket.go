package state

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/authhelpers"
	"github.com/pulumi/pulumi/pkg/v3/backend/diy"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"gocloud.dev/blob/gcsblob"
)

// openStore opens a second handle on the bucket of a self-managed backend, since Pulumi keeps its own handle private.
func openStore(ctx context.Context, rawURL string) (*store, error) {
	if strings.HasPrefix(rawURL, diy.FilePathPrefix) {
		return openFolder(ctx, rawURL)
	}
	bucket, err := openBucket(ctx, rawURL)
	if err != nil {
		return nil, err
	}
	return &store{bucket: bucket}, nil
}

func openBucket(ctx context.Context, rawURL string) (*blob.Bucket, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	mux := blob.DefaultURLMux()
	switch u.Scheme {
	case "s3":
		u.RawQuery = modernS3Query(u.Query()).Encode()
	case gcsblob.Scheme:
		if mux, err = authhelpers.GoogleCredentialsMux(ctx); err != nil {
			return nil, err
		}
	case azureblob.Scheme:
		mux = &blob.URLMux{}
		mux.RegisterBucket(azureblob.Scheme, &azureblob.URLOpener{
			MakeClient:        azureblob.NewDefaultClient,
			ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions(),
		})
	}
	bucket, err := mux.OpenBucketURL(ctx, u)
	if err != nil {
		return nil, err
	}
	if prefix := strings.TrimLeft(u.Path, "/"); prefix != "" {
		bucket = blob.PrefixedBucket(bucket, strings.TrimSuffix(prefix, "/")+"/")
	}
	return bucket, nil
}

func openFolder(ctx context.Context, rawURL string) (*store, error) {
	path, rawQuery, _ := strings.Cut(strings.TrimPrefix(rawURL, diy.FilePathPrefix), "?")
	if rest, inHome := strings.CutPrefix(path, "~"); inHome {
		me, err := user.Current()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(me.HomeDir, rest)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(diy.FilePathPrefix + path + "?" + query.Encode())
	if err != nil {
		return nil, err
	}
	local := &folder{root: u.Path + "/" + query.Get("prefix"), mode: os.ModePerm}
	if mode, err := strconv.ParseUint(query.Get("dir_file_mode"), 10, 32); err == nil && mode != 0 {
		local.mode = os.FileMode(mode)
	}
	bucket, err := blob.DefaultURLMux().OpenBucketURL(ctx, u)
	if err != nil {
		return nil, err
	}
	return &store{bucket: bucket, folder: local}, nil
}

// withoutSidecars stops Pulumi's handle from keeping an .attrs file beside each file of a folder. It rewrites .attrs
// files in place, so a crash can leave one empty, which makes the file beside it unreadable.
func withoutSidecars(rawURL string) string {
	path, rawQuery, _ := strings.Cut(rawURL, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil || !strings.HasPrefix(rawURL, diy.FilePathPrefix) {
		return rawURL
	}
	query.Set("metadata", "skip")
	return path + "?" + query.Encode()
}

// modernS3Query accepts the options of AWS's first Go SDK, as Pulumi does.
func modernS3Query(query url.Values) url.Values {
	plainHTTP, _ := strconv.ParseBool(query.Get("disableSSL"))
	query.Del("disableSSL")
	endpoint := query.Get("endpoint")
	if !strings.Contains(endpoint, "://") {
		scheme := "https://"
		if plainHTTP {
			scheme = "http://"
			query.Set("disable_https", "true")
		}
		if endpoint != "" {
			query.Set("endpoint", scheme+endpoint)
		}
	}
	// Many S3-compatible stores reject the SDK's default checksums. They also send none, and the SDK would warn of that
	// for each object.
	for _, checksums := range []string{"request_checksum_calculation", "response_checksum_validation"} {
		if endpoint != "" && !query.Has(checksums) && os.Getenv("AWS_"+strings.ToUpper(checksums)) == "" {
			query.Set(checksums, "when_required")
		}
	}
	return query
}

// list returns the objects whose keys start with prefix and hold no further slash.
func list(ctx context.Context, bucket *blob.Bucket, prefix string) ([]*blob.ListObject, error) {
	objects, err := listAll(ctx, bucket, &blob.ListOptions{Prefix: prefix, Delimiter: "/"})
	return slices.DeleteFunc(objects, func(object *blob.ListObject) bool { return object.IsDir }), err
}

func listAll(ctx context.Context, bucket *blob.Bucket, options *blob.ListOptions) ([]*blob.ListObject, error) {
	var objects []*blob.ListObject
	for iterator := bucket.List(options); ; {
		object, err := iterator.Next(ctx)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}
