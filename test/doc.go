// Package test holds the tests that take the whole product to real programs and
// real machines' files: libvirtd, QEMU, OVMF, Linux and the corpus.
package test
