package mjpeg

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// client/python/tests/test_mjpeg.py compares the pixels with libjpeg's.
func eachPicture(t *testing.T, try func(t *testing.T, picture, rgb []byte)) {
	names, _ := filepath.Glob("testdata/*.jpg")
	if len(names) == 0 {
		t.Fatal("no pictures")
	}
	for _, name := range names {
		picture, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(name), func(t *testing.T) { try(t, picture, make([]byte, 3*70*45)) })
	}
}

func TestAPictureThatIsCutShortIsRefusedEvenIfPadded(t *testing.T) {
	eachPicture(t, func(t *testing.T, picture, rgb []byte) {
		var d Decoder
		if err := d.Decode(rgb, picture); err != nil {
			t.Fatal(err)
		}
		for at := 0; at < len(picture)-16; at += 7 {
			cut := append(picture[:at:at], make([]byte, 4096*(at%2))...)
			if _, err := Inspect(cut); err == nil || d.Decode(rgb, cut) == nil {
				t.Fatalf("took the first %d of %d bytes for a picture", at, len(picture))
			}
		}
	})
}

func TestDamageNeitherCrashesNorOutlastsItsPicture(t *testing.T) {
	eachPicture(t, func(t *testing.T, picture, rgb []byte) {
		var d Decoder
		random, want := rand.New(rand.NewPCG(1, 2)), bytes.Clone(rgb)
		_ = d.Decode(want, picture)
		for range 400 {
			damaged := bytes.Clone(picture[:len(picture)-2*random.IntN(2)])
			for range 1 + random.IntN(3) {
				damaged[random.IntN(min(700, len(damaged)))] = []byte{0, 1, 0xff, 0xc0, byte(random.Uint32())}[random.IntN(5)]
			}
			_, _ = Complete(make([]byte, 8192), damaged)
			_ = d.Decode(rgb, damaged)
		}
		if err := d.Decode(rgb, picture); err != nil || !bytes.Equal(rgb, want) {
			t.Errorf("the sound picture now differs: %v", err)
		}
	})
}
