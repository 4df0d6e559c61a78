package run

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
)

// unpackedBytes bounds what Unpack reads, since whoever can write to a namespace can choose its input.
const unpackedBytes = 32 << 20

// Pack gives one of this package's values as gzipped JSON, which lets a large plan fit in a Kubernetes object.
func Pack(value any) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	// Plain values always encode, and a buffer takes any write.
	_ = json.NewEncoder(zipper).Encode(value)
	_ = zipper.Close()
	return packed.Bytes()
}

// Unpack reads what Pack gave.
func Unpack(packed []byte, into any) error {
	content, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(content, unpackedBytes)).Decode(into)
}

// Packed compresses the order's bounds.
func (o Order) Packed() Order {
	if o.Spec.Bounds != nil {
		o.PackedBounds, o.Spec.Bounds = Pack(o.Spec.Bounds), nil
	}
	return o
}

// Unpacked undoes Packed.
func (o Order) Unpacked() (_ Order, err error) {
	if o.PackedBounds != nil {
		err = Unpack(o.PackedBounds, &o.Spec.Bounds)
	}
	return o, err
}
