// Linked with shop.go, it makes another build, in which most functions lie elsewhere.
package main

import (
	"compress/bzip2"
	"container/ring"
	"os"
)

func init() {
	if len(os.Args) > 99 {
		bzip2.NewReader(os.Stdin).Read(make([]byte, ring.New(1).Len()))
	}
}
