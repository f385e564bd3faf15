// Package abi reads and writes values as the component model's canonical ABI lays them out.
//
// A variant, an option or a result is a tag of one byte, then a payload at the next multiple of its alignment.
// A string or a list is an address and a length, of four bytes each.
//
// The bindings are not generated: wit-bindgen-go's need a module from the network and -checklinkname=0, and its
// allocator can start a garbage collection within cabi_realloc, which traps.
package abi

import (
	"errors"
	"unsafe"
)

// An Address is a place in linear memory. Adding an offset to it gives a field's.
type Address uint32

// At returns a pointer to a number.
func At[T uint8 | uint16 | uint32 | uint64](a Address) *T { return (*T)(unsafe.Add(nil, a)) }

// Tag is the case of a variant. It is 0 for none and for ok.
func (a Address) Tag() uint8 { return *At[uint8](a) }

func (a Address) Uint32() uint32 { return *At[uint32](a) }

func (a Address) Uint64() uint64 { return *At[uint64](a) }

// View is the content of a string or a list of bytes, until End.
func (a Address) View() []byte {
	return unsafe.Slice(At[uint8](Address(a.Uint32())), (a + 4).Uint32())
}

// Text is a copy of a string.
func (a Address) Text() string { return string(a.View()) }

// Bytes is a copy of a list of bytes. It is never nil.
func (a Address) Bytes() []byte { return append([]byte{}, a.View()...) }

// OptionalText is a copy of an option<string>, which is empty for none.
func (a Address) OptionalText() string {
	if a.Tag() == 0 {
		return ""
	}
	return (a + 4).Text()
}

// Err is the error of a result<T, string>, whose payload is at this offset.
func (a Address) Err(offset Address) error {
	if a.Tag() == 0 {
		return nil
	}
	return errors.New((a + offset).Text())
}

// List converts each element of a list, whose elements have this size.
func List[T any](a, size Address, convert func(Address) T) []T {
	list := make([]T, (a + 4).Uint32())
	for i := range list {
		list[i] = convert(Address(a.Uint32()) + Address(i)*size)
	}
	return list
}

// Store writes a string or a list of bytes, whose content lasts until End.
func Store[T string | []byte](a Address, content T) {
	*At[uint32](a), *At[uint32](a + 4) = uint32(Allocate(uintptr(len(content)))), uint32(len(content))
	copy(a.View(), content)
}

// Borrow passes bytes to an import. A string and a list of bytes are passed alike, and Go only knows the first.
func Borrow(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }
