package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"strings"
	"testing"
)

// pack fills each file with "x".
func pack(t testing.TB, entries ...tar.Header) []byte {
	t.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, entry := range entries {
		err := w.WriteHeader(&entry)
		if _, more := w.Write(bytes.Repeat([]byte("x"), int(entry.Size))); errors.Join(err, more) != nil {
			t.Fatal(err, more)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func sample(t testing.TB, top string) []byte {
	t.Helper()
	return pack(t,
		tar.Header{Name: top + "sys/devices/a", Size: 3},
		tar.Header{Name: top + "sys/devices/b", Typeflag: tar.TypeLink, Linkname: top + "sys/devices/a"},
		tar.Header{Name: top + "sys/bus/b", Typeflag: tar.TypeSymlink, Linkname: "../devices/b"})
}

func gzipped(t *testing.T, data []byte) []byte {
	t.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	if _, err := w.Write(data); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	return b.Bytes()
}

func TestUnpack(t *testing.T) {
	for _, data := range [][]byte{sample(t, ""), sample(t, "./"), gzipped(t, sample(t, "host/"))} {
		tree, err := Unpack(data)
		if err != nil || !Is(data) {
			t.Fatal(Is(data), err)
		}
		if got, err := fs.ReadFile(tree, "sys/bus/b"); string(got) != "xxx" {
			t.Errorf("read %q, %v", got, err)
		}
	}
	if Is(gzipped(t, bytes.Repeat([]byte("text"), 100))) {
		t.Error("packed text passes for a tarball")
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		want    string
		entries []tar.Header
	}{
		{"outside", []tar.Header{{Name: "../a"}}},
		{"outside", []tar.Header{{Name: "/sys/a"}}},
		{"outside", []tar.Header{{Name: "sys/a", Typeflag: tar.TypeSymlink, Linkname: "../../b"}}},
		{"outside", []tar.Header{{Name: "sys/a", Typeflag: tar.TypeSymlink, Linkname: "/b"}}},
		{"outside", []tar.Header{{Name: "sys/a", Typeflag: tar.TypeLink, Linkname: "../b"}}},
		{"limit", []tar.Header{{Name: "sys/a", Size: 1 << 16}}},
		{"limit", []tar.Header{{Name: "sys/a"}, {Name: "sys/b"}, {Name: "sys/c"}}},
		{"no sys/", []tar.Header{{Name: "a"}}},
		{"2 machines", []tar.Header{{Name: "a/sys/a"}, {Name: "b/sys/a"}}},
	} {
		if _, err := (limits{bytes: 1 << 16, entries: 2}).unpack(pack(t, c.entries...)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.entries[0].Name, err, c.want)
		}
	}
}

func TestEveryCutIsRefused(t *testing.T) {
	for _, data := range [][]byte{sample(t, ""), gzipped(t, sample(t, ""))} {
		for end := range len(data) {
			if _, err := Unpack(data[:end]); err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("%d of %d bytes give %v", end, len(data), err)
			}
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(sample(f, "host/"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if tree, err := (limits{bytes: 1 << 20, entries: 100}).unpack(data); err == nil {
			if _, err := fs.Lstat(tree, "sys"); err != nil {
				t.Error(err)
			}
		}
	})
}
