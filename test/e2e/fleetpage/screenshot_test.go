//go:build lab

package fleetpage

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// writeForTheGuide saves a screenshot in 256 colours, which keeps the file small.
func writeForTheGuide(t *testing.T, screenshot []byte) {
	picture, err := png.Decode(bytes.NewReader(screenshot))
	want.NoError(t, err)
	reduced := image.NewPaletted(picture.Bounds(), paletteOf(picture))
	draw.Draw(reduced, reduced.Bounds(), picture, image.Point{}, draw.Src)
	var file bytes.Buffer
	want.NoError(t, png.Encode(&file, reduced))
	if file.Len() > 200_000 {
		t.Fatalf("the screenshot has %d bytes, want at most 200,000", file.Len())
	}
	want.NoError(t, os.WriteFile("../../../docs/guides/fleet.png", file.Bytes(), 0o644))
}

// paletteOf returns the most frequent colours. After the first few, which fill areas, it skips those that look like an earlier one.
func paletteOf(picture image.Image) (palette color.Palette) {
	counts := map[color.Color]int{}
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			counts[picture.At(x, y)]++
		}
	}
	isAlike := func(a, b color.Color) bool {
		r1, g1, b1, _ := a.RGBA()
		r2, g2, b2, _ := b.RGBA()
		distance := func(x, y uint32) uint32 { return (max(x, y) - min(x, y)) >> 8 }
		return distance(r1, r2)+distance(g1, g2)+distance(b1, b2) < 12
	}
	for _, c := range slices.SortedFunc(maps.Keys(counts), func(a, b color.Color) int { return counts[b] - counts[a] }) {
		if len(palette) < 16 || len(palette) < 256 && !isAlike(c, palette.Convert(c)) {
			palette = append(palette, c)
		}
	}
	return palette
}
