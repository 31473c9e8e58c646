package rdbscan

import (
	"math"
	"strconv"
)

// layout is how a value is stored: the meaning of its type byte.
type layout struct {
	kind Type
	read func(*Scanner)
}

var layouts = [...]layout{
	0:  {TypeString, (*Scanner).readStringValue},
	1:  {TypeList, (*Scanner).readMembers},
	2:  {TypeSet, (*Scanner).readMembers},
	3:  {TypeZSet, (*Scanner).readTextScores},
	4:  {TypeHash, (*Scanner).readFields},
	5:  {TypeZSet, (*Scanner).readScores},
	6:  {TypeModule, (*Scanner).refuseEarlyModule},
	7:  {TypeModule, (*Scanner).readModule},
	9:  {TypeHash, packedAs(Zipmap)},
	10: {TypeList, packedAs(Ziplist)},
	11: {TypeSet, packedAs(Intset)},
	12: {TypeZSet, packedAs(Ziplist)},
	13: {TypeHash, packedAs(Ziplist)},
	14: {TypeList, (*Scanner).readZiplistNodes},
	15: {TypeStream, streamOfVersion(1)},
	16: {TypeHash, packedAs(Listpack)},
	17: {TypeZSet, packedAs(Listpack)},
	18: {TypeList, (*Scanner).readListNodes},
	19: {TypeStream, streamOfVersion(2)},
	20: {TypeSet, packedAs(Listpack)},
	21: {TypeStream, streamOfVersion(3)},
	22: {TypeHash, func(s *Scanner) { s.readTimedFields(0) }},
	23: {TypeHash, packedAs(ListpackTTL)},
	24: {TypeHash, func(s *Scanner) { s.readTimedFields(int64(s.in.uint64()) - 1) }},
	25: {TypeHash, (*Scanner).readTimedListpack},
	26: {TypeStream, streamOfVersion(4)},
	27: {TypeStream, streamOfVersion(5)},
	28: {TypeArray, (*Scanner).readArray},
	29: {TypeHash, (*Scanner).refuseOwnTemplate},
	30: {TypeHash, (*Scanner).readTemplateListpack},
	31: {TypeHash, (*Scanner).refuseOwnTemplate},
	32: {TypeHash, (*Scanner).readTemplateArray},
}

// valkeyTimedHash is the type byte from which Valkey's meanings differ from Redis's.
const valkeyTimedHash = 22

// firstTemplateType is the lowest type byte that came with hash templates.
const firstTemplateType = 29

// layoutOf returns the zero layout for an unknown type byte.
func (s *Scanner) layoutOf(code byte) layout {
	switch {
	case code == valkeyTimedHash && s.valkeyFormat():
		return layout{TypeHash, (*Scanner).readValkeyTimedFields}
	case int(code) >= len(layouts) || code > valkeyTimedHash && s.valkeyFormat() || code >= firstTemplateType && !s.hasTemplates():
		return layout{}
	}
	return layouts[code]
}

var nobody Visitor

// Value reads the current key's value, telling visitor, which may be nil, about its parts. The
// result is overwritten by Next. A second call for the same key returns it again, without visiting.
func (s *Scanner) Value(visitor *Visitor) (*Value, error) {
	if s.unread {
		if s.visitor, s.unread = visitor, false; visitor == nil {
			s.visitor = &nobody
		}
		value := &s.value
		if !s.onlyString {
			*value = Value{String: String{Data: value.String.Data}}
		}
		value.String.Data, value.String.Sum = value.String.Data[:0], 0
		if s.onlyString = s.key.Type == TypeString; s.onlyString {
			s.readStringValue()
		} else {
			value.String.Len, value.String.Int, value.String.IsInt, value.Len = 0, 0, false, 0
			s.element = Element{Member: String{Data: s.element.Member.Data[:0]}, Value: String{Data: s.element.Value.Data[:0]}}
			s.layout.read(s)
		}
	}
	if !s.in.ok() {
		return nil, s.in.err
	}
	return &s.value, nil
}

func (s *Scanner) keep() int { return max(s.visitor.Keep, 0) }

func (s *Scanner) emit() {
	if s.visitor.Element != nil && s.in.ok() && s.block.ok() {
		s.visitor.Element(&s.element)
	}
}

func (s *Scanner) readStringValue() {
	if !s.readUsualValue(&s.value.String) {
		s.readValue(&s.value.String)
	}
	s.value.Len = s.value.String.Len
}

func (s *Scanner) readMember() { s.readString(&s.element.Member, s.keep()) }

func (s *Scanner) readField() {
	s.readMember()
	s.readValue(&s.element.Value)
}

// readElements reads a count and that many elements.
func (s *Scanner) readElements(read func()) {
	s.value.Len = s.in.repeat(func() {
		read()
		s.emit()
	})
}

func (s *Scanner) readMembers() { s.readElements(s.readMember) }

func (s *Scanner) readFields() { s.readElements(s.readField) }

func (s *Scanner) readScores() {
	s.readElements(func() {
		s.readMember()
		s.element.Score = math.Float64frombits(s.in.uint64())
	})
}

func (s *Scanner) readTextScores() {
	s.readElements(func() {
		s.readMember()
		switch length := s.in.byte(); length {
		case 253:
			s.element.Score = math.NaN()
		case 254:
			s.element.Score = math.Inf(1)
		case 255:
			s.element.Score = math.Inf(-1)
		default:
			s.element.Score = s.in.parseScore(s.in.take(int(length)))
		}
	})
}

func (s *source) parseScore(text []byte) float64 {
	score, err := strconv.ParseFloat(string(text), 64)
	if err != nil && !math.IsInf(score, 0) {
		s.failf(ErrCorrupt, "a score of %q", text)
	}
	return score
}

// readTimedFields reads fields whose expiry times are stored as their distance from base.
func (s *Scanner) readTimedFields(base int64) {
	s.readElements(func() {
		if s.element.ExpireAt = int64(s.in.number()); s.element.ExpireAt != 0 {
			s.element.ExpireAt += base
		}
		s.readField()
	})
}

func (s *Scanner) readValkeyTimedFields() {
	s.readElements(func() {
		s.readField()
		s.element.ExpireAt = max(int64(s.in.uint64()), 0)
	})
}

func (s *Scanner) readTimedListpack() {
	s.in.uint64() // the earliest expiry, which can be stale
	s.readBlock(ListpackTTL)
}

func (s *Scanner) readZiplistNodes() { s.in.repeat(func() { s.readBlock(Ziplist) }) }

func (s *Scanner) readListNodes() {
	const plain, packed = 1, 2
	s.in.repeat(func() {
		switch container := s.in.number(); container {
		case packed:
			s.readBlock(Listpack)
		case plain:
			s.readMember()
			s.value.Len++
			if s.in.ok() && s.visitBlock(Block{Format: Plain, Bytes: s.element.Member.Len, Elements: 1}) {
				s.emit()
			}
		default:
			s.in.failf(ErrCorrupt, "unknown kind of list node %d", container)
		}
	})
}

func (s *Scanner) readArray() {
	const text, integer, float, shortText = 0, 1, 2, 3
	s.value.Len = s.in.count()
	if hasCursor := s.in.number() != 0; hasCursor {
		s.in.number()
	}
	for i := int64(0); i < s.value.Len && s.in.ok(); i++ {
		s.element.Index = s.in.number()
		tag := s.in.number()
		switch s.element.IsFloat = tag == float; tag {
		case text, shortText:
			s.readMember()
		case integer:
			s.element.Member.setInt(int64(s.in.uint64()), s.keep())
		case float:
			var digits [32]byte
			s.element.Member.setText(strconv.AppendFloat(digits[:0], math.Float64frombits(s.in.uint64()), 'g', -1, 64), s.keep())
		default:
			s.in.failf(ErrCorrupt, "unknown kind of array element %d", tag)
		}
		s.emit()
	}
}
