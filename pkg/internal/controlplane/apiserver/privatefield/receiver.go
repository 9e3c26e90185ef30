package privatefield

import (
	"fmt"
	"reflect"
	"runtime"
	"unsafe"
)

// Receiver returns x if function is the method value x.method, for an x of type *Owner and a method with a pointer receiver.
// For any other function it returns nil.
func Receiver[Owner any](function func(), method string) *Owner {
	// The compiler wraps a method value in a function whose name ends in -fm, and stores the receiver after that function's address.
	type methodValue struct {
		_        uintptr
		receiver *Owner
	}
	owner := reflect.TypeFor[Owner]()
	wrapper := fmt.Sprintf("%s.(*%s).%s-fm", owner.PkgPath(), owner.Name(), method)
	if runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name() != wrapper {
		return nil
	}
	return (*(**methodValue)(unsafe.Pointer(&function))).receiver
}
