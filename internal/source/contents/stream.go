package contents

import (
	"bytes"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// DescribeStream takes the fields of a stream's first entries, and packs them as a node would.
func (d *Draw) DescribeStream(fields []rdbscan.Element, model *memmodel.Model) {
	var first []rdbscan.Element
	var header, entries int64
	packer := listpacks.NewPacker()
	add := func(s rdbscan.String) { entry{s.Len, s.Int, s.IsInt}.pack(&packer) }
	// Counts and flags are all small.
	addCounts := func(n int) {
		for range n {
			packer.AddInteger(0)
		}
	}
	for ; len(fields) > 0; entries++ {
		n := 1
		for n < len(fields) && fields[n].ID == fields[0].ID {
			n++
		}
		own := fields[:n]
		if fields = fields[n:]; first == nil {
			addCounts(4)
			for i := range own {
				add(own[i].Member)
			}
			first, header = own, packer.Bytes()
		}
		addCounts(2)
		packer.AddInteger(int64(own[0].ID.Millis - first[0].ID.Millis))
		packer.AddInteger(int64(own[0].ID.Sequence - first[0].ID.Sequence))
		// An entry with the fields of the node's first leaves their names out.
		same := slices.EqualFunc(own, first, func(a, b rdbscan.Element) bool { return bytes.Equal(a.Member.Data, b.Member.Data) })
		if !same {
			addCounts(1)
		}
		for i := range own {
			if add(own[i].Value); !same {
				add(own[i].Member)
			}
		}
	}
	if entries > 0 {
		model.SetStreamHead(&d.Specimen, header, packer.Bytes()-header, entries)
	}
}
