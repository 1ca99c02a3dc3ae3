package shm_test

import (
	"fmt"
	"log"

	"github.com/awp-edge/awp-edge/shm"
)

// One side makes a segment and passes its descriptor. The other, usually a child process, maps the same memory.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	parent, childEnd, err := shm.SocketPair()
	check(err)
	defer parent.Close()
	defer childEnd.Close()
	segment, err := shm.Create("example", 4096)
	check(err)
	defer segment.Close()
	check(shm.Send(parent, []byte("a segment"), segment.File()))

	child, err := shm.FileConn(childEnd)
	check(err)
	defer child.Close()
	_, files, err := shm.Receive(child, make([]byte, 64), 1)
	check(err)
	defer files[0].Close()
	view, err := shm.Map(files[0], shm.ReadOnly)
	check(err)
	defer view.Close()

	copy(segment.Bytes(), "hello")
	fmt.Printf("%s, in %d shared bytes\n", view.Bytes()[:5], len(view.Bytes()))
	// Output: hello, in 4096 shared bytes
}
