package program

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatIsNotTextIsRefusedAtItsLine(t *testing.T) {
	for saved, line := range map[string]string{
		"a: 1\r\nb: caf\xe9\r\nc: 3":               "f:2:",
		byteOrderMark + "a: 1\nb: 2\nc: caf\xe9":   "f:3:",
		asUTF16("a: 1\nb: 2", binary.LittleEndian): "f:1:",
	} {
		_, err := cleanText("f", []byte(saved))
		assert.EqualError(t, err, line+" this is not UTF-8 text; save the file as UTF-8", saved)
	}
}
