// Package dynlib binds Go functions to the symbols of a shared library.
package dynlib

import (
	"fmt"

	"github.com/ebitengine/purego"
)

// Open loads a library by its name or path.
func Open(name string) (uintptr, error) {
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
}

// Bind sets each function variable to the library's symbol of that name.
func Bind(library uintptr, functions map[string]any) error {
	for name, function := range functions {
		address, err := purego.Dlsym(library, name)
		if err != nil {
			return fmt.Errorf("it lacks %s", name)
		}
		purego.RegisterFunc(function, address)
	}
	return nil
}

// BindOptional leaves the variable nil if the library is too old to have the symbol.
func BindOptional(library uintptr, name string, function any) {
	_ = Bind(library, map[string]any{name: function})
}
