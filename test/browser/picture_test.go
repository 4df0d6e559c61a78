package browser_test

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// photograph makes the window as tall as the page, so that the sidebar is too.
func (b *tab) photograph(path string, width, leastHeight int64) {
	b.t.Helper()
	perform(b, chromedp.EmulateViewport(width, leastHeight))
	perform(b, chromedp.EmulateViewport(width, perform(b, chromedp.Evaluate[int64]("document.documentElement.scrollHeight"))))
	picture, err := png.Decode(bytes.NewReader(perform(b, chromedp.CaptureScreenshot())))
	require.NoError(b.t, err)
	var file bytes.Buffer
	require.NoError(b.t, (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&file, paletted(picture)))
	require.NoError(b.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(b.t, os.WriteFile(path, file.Bytes(), 0o644))
}

// paletted keeps a picture's commonest colours, which makes its file much smaller.
func paletted(picture image.Image) *image.Paletted {
	bounds, counts := picture.Bounds(), map[color.Color]int{}
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			counts[picture.At(x, y)]++
		}
	}
	colours := slices.SortedFunc(maps.Keys(counts), func(a, b color.Color) int { return cmp.Compare(counts[b], counts[a]) })
	// Past the main colours, one that is close to another would crowd out a rare and different one.
	const mainColours, most, coarse = 48, 256, 12
	var palette color.Palette
	taken := map[[3]uint32]bool{}
	for _, colour := range colours {
		r, g, b, _ := colour.RGBA()
		if cell := [3]uint32{r >> coarse, g >> coarse, b >> coarse}; len(palette) < mainColours || !taken[cell] && len(palette) < most {
			palette, taken[cell] = append(palette, colour), true
		}
	}
	indexes := map[color.Color]uint8{}
	for _, colour := range colours {
		indexes[colour] = uint8(palette.Index(colour))
	}
	small := image.NewPaletted(bounds, palette)
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			small.SetColorIndex(x, y, indexes[picture.At(x, y)])
		}
	}
	return small
}
